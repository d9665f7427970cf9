# ptx/NAME.cu becomes the program ptx_NAME. They need a GPU to run, so only `ptx_originals` builds
# them.
if(NOT WEFT_CUDA)
  return()
endif()

add_custom_target(ptx_originals)
file(GLOB sources CONFIGURE_DEPENDS ptx/*.cu)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(ptx_${name} EXCLUDE_FROM_ALL ${source})
  # Machine code for sm_90, and PTX for later GPUs. A static runtime would add 1 MB to each.
  set_target_properties(ptx_${name} PROPERTIES
    CUDA_ARCHITECTURES 90
    CUDA_STANDARD 17
    CUDA_RUNTIME_LIBRARY Shared
    BUILD_RPATH ${CUDAToolkit_LIBRARY_DIR}
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin/ptx)
  add_dependencies(ptx_originals ptx_${name})
endforeach()
