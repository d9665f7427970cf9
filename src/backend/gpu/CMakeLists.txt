# The host's side, which knows no vendor's runtime.
file(GLOB_RECURSE host_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER host_sources EXCLUDE REGEX "/gpu/(module.cpp|ported/[^/]*)$")
add_library(weft_gpu_host OBJECT ${host_sources})
target_link_libraries(weft_gpu_host PUBLIC weft_backend)

# weft_gpu_module(NAME LIBRARY) makes lib/libweft-NAME.so, which `--backend NAME` loads. It has its
# own copy of what it uses from the layers, and exports none of it.
function(weft_gpu_module name library)
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/module.map)
  add_library(weft-${name} MODULE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/module.cpp)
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
add_library(weft_gpu_cuda STATIC ${kernel_sources} $<TARGET_OBJECTS:weft_gpu_host>)
target_link_libraries(weft_gpu_cuda PUBLIC weft_backend CUDA::cudart_static)
set_target_properties(weft_gpu_cuda PROPERTIES UNITY_BUILD OFF)
weft_gpu_module(cuda weft_gpu_cuda)
