cmake_minimum_required(VERSION 3.25)
project(weft VERSION 0.1.0 LANGUAGES CXX)

option(WEFT_BUILD_TESTS "Build the tests and their tools" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# Most of the time that a file takes goes to its headers, so each folder's files are joined.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)

# The compiler may not fuse a multiply and an add by itself: where it does so depends on inlining
# and unrolling, and logits must not.
set(cxx_options -Wall -Wextra -Wshadow -ffp-contract=off)
# A designated initialiser leaves the other fields at their defaults on purpose.
list(APPEND cxx_options -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 reports these inside std::string, std::variant and std::optional, wrongly.
  list(APPEND cxx_options -Wno-restrict -Wno-maybe-uninitialized)
  # At -O2 it otherwise vectorises only loops whose length it knows.
  list(APPEND cxx_options -fvect-cost-model=dynamic)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
    # GCC 12 can drop the values of a braced list that a loop runs over, taking them for dead.
    list(APPEND cxx_options -fno-tree-dse)
  endif()
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${cxx_options}>")

find_package(PkgConfig REQUIRED)
include(cmake/cuda.cmake)
include(cmake/layers.cmake)

# Another project that adds this one gets only the library and its modules.
if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(port)
  set(program_layers http server cli)
endif()

# Each folder may include only from those that it names in USES, which stand above it here.
foreach(layer base formats text cache backend model sampling grammar config engine
              ${program_layers})
  add_subdirectory(src/${layer})
endforeach()

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(examples)
  add_subdirectory(packaging)
endif()

if(WEFT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench/gpu)
endif()
