# The tests are compiled once. Each program adds the list of the back ends that it runs them on.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(conformance OBJECT ${sources})
set_target_properties(conformance PROPERTIES ${joined})
set_source_files_properties(avx512_model.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Under the sanitizers, this naive model would take longer than all the kernels that it checks.
set_source_files_properties(paged_reference.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all")
target_include_directories(conformance PUBLIC ../..)
target_link_libraries(conformance PUBLIC weft_backend GTest::gmock)

weft_test(backend cases/cpu.cpp LINKS conformance REPEATS ${backend_repeats})
# The plain kernels also run on SYCL, and sampling and decode are the same with either matrix unit.
weft_test(gpu_emulated cases/emulated.cpp gpu/settings_test.cpp
          LINKS conformance weft_gpu_emulated
          REPEATS */plain32 *.Draws*/warp32 *.Sample*/warp32 *.DecodeRows*/warp32)
if(WEFT_CUDA)
  weft_test(gpu_cuda cases/cuda.cpp gpu/settings_test.cpp LINKS conformance weft_gpu_cuda)
endif()
if(TARGET weft_gpu_sycl)
  add_subdirectory(sycl)
endif()
if(TARGET weft_opencl)
  add_subdirectory(opencl)
endif()
