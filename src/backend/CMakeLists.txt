weft_layer(backend USES formats cache EXCEPT gpu opencl)

# Vectors wider than the baseline's cross only inlined calls, so no ABI is involved.
target_compile_options(weft_backend PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-Wno-psabi>)

# Each turns on its own instructions, after the shared headers.
file(GLOB instruction_sets CONFIGURE_DEPENDS cpu/isa/*.cpp)
set_source_files_properties(${instruction_sets} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Unless their small functions are inlined, kernels are too slow to test.
set_source_files_properties(${instruction_sets} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Debug>:-O1>)

add_subdirectory(gpu)
add_subdirectory(opencl)
