# The host's side, which knows no vendor's runtime.
file(GLOB_RECURSE host_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER host_sources EXCLUDE REGEX "/gpu/(module.cpp|ported/[^/]*)$")
set(for_cuda_kernels ${host_sources})
list(FILTER for_cuda_kernels INCLUDE REGEX "/(kernel_choice|device_settings).cpp$")
list(REMOVE_ITEM host_sources ${for_cuda_kernels})
add_library(weft_gpu_host OBJECT ${host_sources})
add_library(weft_gpu_choices OBJECT ${for_cuda_kernels})
target_link_libraries(weft_gpu_host PUBLIC weft_backend)
target_link_libraries(weft_gpu_choices PUBLIC weft_backend)

# weft_gpu_module(NAME LIBRARY [entries.cpp]) makes lib/libweft-NAME.so, which `--backend NAME`
# loads. It has its own copy of what it uses from the layers, and exports none of it.
function(weft_gpu_module name library)
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/module.map)
  set(entries ${ARGN})
  if(NOT entries)
    set(entries ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/module.cpp)
  endif()
  add_library(weft-${name} MODULE ${entries})
  target_link_libraries(weft-${name} PRIVATE ${library})
  target_link_options(weft-${name} PRIVATE
    LINKER:--as-needed,--no-undefined,--version-script=${exports})
  set_target_properties(weft-${name} PROPERTIES LINK_DEPENDS ${exports})
endfunction()

add_subdirectory(ported)
if(NOT WEFT_CUDA)
  return()
endif()

file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS *.cu)
add_library(weft_gpu_cuda STATIC ${kernel_sources} $<TARGET_OBJECTS:weft_gpu_host>
            $<TARGET_OBJECTS:weft_gpu_choices>)
target_link_libraries(weft_gpu_cuda PUBLIC weft_backend CUDA::cudart_static)
set_target_properties(weft_gpu_cuda PROPERTIES UNITY_BUILD OFF)
weft_gpu_module(cuda weft_gpu_cuda)
