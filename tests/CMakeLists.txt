find_package(GTest REQUIRED)

# Only a layer's own tests are joined, which spares most readings of GoogleTest's headers.
set(joined UNITY_BUILD_BATCH_SIZE 10)
if(CMAKE_UNITY_BUILD)
  list(APPEND joined UNITY_BUILD ON)
endif()
set(CMAKE_UNITY_BUILD OFF)
add_custom_target(weft_tests)
set(WEFT_SKIPPED_TESTS "" CACHE STRING "Tests that are neither built nor run")

# weft_test(NAME source... LINKS target...) makes the program NAME_test.
function(weft_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LINKS")
  add_executable(${name}_test ${arg_UNPARSED_ARGUMENTS})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_test PRIVATE ${arg_LINKS} GTest::gmock GTest::gtest_main)
  if(name IN_LIST WEFT_SKIPPED_TESTS)
    set_target_properties(${name}_test PROPERTIES EXCLUDE_FROM_ALL ON)
    return()
  endif()
  add_dependencies(weft_tests ${name}_test)
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
  # The others are tests of the CPU, also where `auto` would find a GPU.
  if(NOT name STREQUAL "gpu_cuda")
    set_tests_properties(${name} PROPERTIES
                         ENVIRONMENT "CUDA_VISIBLE_DEVICES=;HIP_VISIBLE_DEVICES=")
  endif()
endfunction()

add_subdirectory(emulator)
add_subdirectory(port)
if(CMAKE_CXX_FLAGS_DEBUG MATCHES sanitize=address)
  add_subdirectory(fuzz)
endif()
if(WEFT_CUDA)
  add_subdirectory(spills)
endif()

# tests/unit/LAYER/*.cpp become the program LAYER_test, unless the folder has its own rules.
file(GLOB layers RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/unit CONFIGURE_DEPENDS unit/*)
foreach(layer ${layers})
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/unit/${layer}/CMakeLists.txt)
    add_subdirectory(unit/${layer})
  else()
    file(GLOB sources CONFIGURE_DEPENDS unit/${layer}/*.cpp)
    weft_test(${layer} ${sources} LINKS weft_${layer})
    set_target_properties(${layer}_test PROPERTIES ${joined})
    # Optimising these takes far longer than running them. The layer keeps its own flags.
    target_compile_options(${layer}_test PRIVATE -O0)
  endif()
endforeach()

# tests/tools/LAYER/NAME.cpp shows one part of a layer to the Python tests, as the program NAME.
file(GLOB tools CONFIGURE_DEPENDS tools/*/*.cpp)
foreach(tool ${tools})
  cmake_path(GET tool STEM name)
  cmake_path(GET tool PARENT_PATH folder)
  cmake_path(GET folder FILENAME layer)
  add_executable(${name} ${tool})
  target_include_directories(${name} PRIVATE .)
  target_link_libraries(${name} PRIVATE weft_${layer})
endforeach()
