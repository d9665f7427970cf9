# The conformance suite on the SYCL module. tests/gpu/test_sycl.py runs both programs.
add_library(sycl_cases OBJECT ../cases/sycl.cpp ../gpu/settings_test.cpp)
target_link_libraries(sycl_cases PUBLIC conformance)
set(suite sycl_cases conformance weft_gpu_sycl GTest::gtest_main)
add_executable(gpu_sycl_test)
target_link_libraries(gpu_sycl_test PRIVATE ${suite})

# The same with a fault that only warps of 64 show. Being first, its kernels hide the real ones.
set(original ${PROJECT_SOURCE_DIR}/src/backend/gpu/attention/plain.cu)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${original})
file(READ ${original} text)
string(REPLACE "key = Lanes::lane()" "key = threadIdx.x & 31" text "${text}")
file(CONFIGURE OUTPUT planted.cu CONTENT "${text}" @ONLY)
weft_ported_kernels(planted_kernels TO sycl SOURCES ${CMAKE_CURRENT_BINARY_DIR}/planted.cu
                    FLAGS -DWEFT_WARP_WIDTHS=32,64)
add_executable(gpu_planted_test)
target_link_libraries(gpu_planted_test PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,planted_kernels>
                      ${suite})
target_link_options(gpu_planted_test PRIVATE LINKER:--allow-multiple-definition)
