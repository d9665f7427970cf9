# tests/gpu/test_opencl*.py run these, since they choose the driver.
add_executable(opencl_test ../cases/opencl.cpp compiler_test.cpp matrix_step_test.cpp target_test.cpp)
target_link_libraries(opencl_test PRIVATE conformance weft_opencl GTest::gtest_main)

add_executable(opencl_programs programs.cpp)
target_link_libraries(opencl_programs PRIVATE weft_opencl)
