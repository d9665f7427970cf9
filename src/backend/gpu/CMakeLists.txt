# The host's side, which knows no vendor's runtime.
file(GLOB_RECURSE host_sources CONFIGURE_DEPENDS *.cpp)
add_library(weft_gpu_host OBJECT ${host_sources})
target_link_libraries(weft_gpu_host PUBLIC weft_backend)

if(NOT WEFT_CUDA)
  return()
endif()

file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS *.cu)
add_library(weft_gpu_cuda STATIC ${kernel_sources} $<TARGET_OBJECTS:weft_gpu_host>)
target_link_libraries(weft_gpu_cuda PUBLIC weft_backend CUDA::cudart_static)
set_target_properties(weft_gpu_cuda PROPERTIES UNITY_BUILD OFF)
