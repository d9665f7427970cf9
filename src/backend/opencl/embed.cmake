# Writes kernels/ as embedded.cpp, in the working directory.
file(GLOB kernels RELATIVE ${CMAKE_CURRENT_LIST_DIR}/kernels ${CMAKE_CURRENT_LIST_DIR}/kernels/*.cl)
foreach(name ${kernels})
  file(READ ${CMAKE_CURRENT_LIST_DIR}/kernels/${name} text)
  string(APPEND entries "{\"${name}\", R\"kernel(${text})kernel\"},\n")
endforeach()
file(WRITE embedded.cpp "#include \"backend/opencl/program.h\"

std::span<const weft::opencl::EmbeddedFile> weft::opencl::embedded_files() {
  static constexpr EmbeddedFile kFiles[] = {\n${entries}};
  return kFiles;
}
")
