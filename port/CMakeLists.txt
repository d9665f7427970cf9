# weft-port is built only where Clang 22's libraries are, and uses nothing of src/.
set(WEFT_LLVM_HOME /usr/lib/llvm-22 CACHE PATH "Where Clang 22 is installed")
find_path(WEFT_CLANG_INCLUDE clang/Tooling/Tooling.h PATHS ${WEFT_LLVM_HOME}/include NO_DEFAULT_PATH)
find_path(WEFT_LLVM_INCLUDE llvm/Support/JSON.h PATHS ${WEFT_LLVM_HOME}/include NO_DEFAULT_PATH)
find_library(WEFT_CLANG_LIBRARY clang-cpp PATHS ${WEFT_LLVM_HOME}/lib NO_DEFAULT_PATH)
find_library(WEFT_LLVM_LIBRARY LLVM PATHS ${WEFT_LLVM_HOME}/lib NO_DEFAULT_PATH)
add_subdirectory(ptx)
if(NOT (WEFT_CLANG_INCLUDE AND WEFT_LLVM_INCLUDE AND WEFT_CLANG_LIBRARY AND WEFT_LLVM_LIBRARY))
  message(STATUS "weft-port needs Clang 22's libraries; `make port` installs them")
  return()
endif()

find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)

file(GLOB_RECURSE runtime CONFIGURE_DEPENDS runtime/*)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/runtime_files.cpp)
add_custom_command(OUTPUT ${embedded} DEPENDS ${runtime} embed.cmake
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/runtime -DOUTPUT=${embedded}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake)

file(GLOB rules CONFIGURE_DEPENDS cuda/*.cpp)
file(GLOB program CONFIGURE_DEPENDS cli/*.cpp)
add_executable(weft-port ${rules} ${program} ${embedded})
# Clang's headers take most of the time, so they are read once.
set_target_properties(weft-port PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_source_files_properties(${rules} PROPERTIES UNITY_GROUP rules)
set_source_files_properties(${program} PROPERTIES UNITY_GROUP program)
target_compile_options(weft-port PRIVATE $<$<CONFIG:Release>:-Og>)
target_include_directories(weft-port PRIVATE .)
target_include_directories(weft-port SYSTEM PRIVATE ${WEFT_CLANG_INCLUDE})
target_link_libraries(weft-port PRIVATE weft_port_ptx ${WEFT_CLANG_LIBRARY} ${WEFT_LLVM_LIBRARY}
                      CLI11::CLI11 fmt::fmt)

execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=include
                OUTPUT_VARIABLE compiler_include OUTPUT_STRIP_TRAILING_WHITESPACE)
target_compile_definitions(weft-port PRIVATE
  WEFT_HOST_COMPILER_INCLUDE="${compiler_include}"
  WEFT_PORT_VERSION="${PROJECT_VERSION}"
  WEFT_CLANG_PROGRAM="${WEFT_LLVM_HOME}/bin/clang++"
  WEFT_CLANG_RESOURCES="${WEFT_LLVM_HOME}/lib/clang/22")
