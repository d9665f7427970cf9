find_package(GTest REQUIRED)

set(CMAKE_UNITY_BUILD OFF)
add_custom_target(weft_tests)

# tests/unit/LAYER/*.cpp become the program LAYER_test.
file(GLOB layers RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/unit CONFIGURE_DEPENDS unit/*)
foreach(layer ${layers})
  file(GLOB sources CONFIGURE_DEPENDS unit/${layer}/*.cpp)
  add_executable(${layer}_test ${sources})
  target_include_directories(${layer}_test PRIVATE .)
  target_link_libraries(${layer}_test PRIVATE weft_${layer} GTest::gmock GTest::gtest_main)
  add_dependencies(weft_tests ${layer}_test)
  add_test(NAME ${layer} COMMAND ${layer}_test --gtest_brief=1)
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
