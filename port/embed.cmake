# cmake -DFOLDER=... -DOUTPUT=... -P embed.cmake writes the definition of runtime_files().
file(GLOB_RECURSE paths RELATIVE ${FOLDER} ${FOLDER}/*)
set(entries "")
foreach(path ${paths})
  file(READ ${FOLDER}/${path} text)
  string(APPEND entries "{\"${path}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"cuda/runtime.h\"
const std::map<std::string, std::string>& weft::port::runtime_files() {
  static const std::map<std::string, std::string> files{${entries}};
  return files;
}
")
