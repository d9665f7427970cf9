# Clang's coverage guides the search. With GCC there is none, and libFuzzer only mutates its seeds.
find_library(WEFT_LIBFUZZER clang_rt.fuzzer_no_main-${CMAKE_SYSTEM_PROCESSOR} REQUIRED
             PATHS ${WEFT_LLVM_HOME}/lib/clang/22/lib/linux)
# Tracing the loops of kernels, and of the search for the nearest key, would take most of the time.
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  target_compile_options(weft_backend PRIVATE -fno-sanitize=fuzzer-no-link)
  target_compile_options(weft_config PRIVATE -fno-sanitize-coverage=trace-cmp)
endif()
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(fuzzer ${sources})
set_target_properties(fuzzer PROPERTIES ${joined})
target_include_directories(fuzzer PRIVATE ..)
target_link_libraries(fuzzer PRIVATE weft_server weft_port_ptx ${WEFT_LIBFUZZER})
