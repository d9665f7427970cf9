# The HIP and SYCL modules. Each is there if its tools are, unless -DWEFT_HIP=OFF or -DWEFT_SYCL=OFF;
# ON insists on it.
include(kernels.cmake)

# SYCL's headers take ten seconds for each file, so the kernels are joined into two.
set(src ${PROJECT_SOURCE_DIR}/src)
file(GLOB_RECURSE kernels RELATIVE ${src} CONFIGURE_DEPENDS ${src}/backend/gpu/*.cu)
list(FILTER kernels EXCLUDE REGEX "warpgroup[^/]*$")
list(TRANSFORM kernels REPLACE ".+" "#include \"\\0\"\n")
function(join_kernels unit choice)
  list(FILTER kernels ${choice} REGEX /attention/)
  list(JOIN kernels "" text)
  file(CONFIGURE OUTPUT ${unit} CONTENT "${text}")
endfunction()
set(units ${CMAKE_CURRENT_BINARY_DIR}/attention.cu ${CMAKE_CURRENT_BINARY_DIR}/others.cu)
join_kernels(attention.cu INCLUDE)
join_kernels(others.cu EXCLUDE)

function(weft_ported_module name widths)
  weft_can_port(${name} can)
  if(NOT can)
    return()
  endif()
  weft_ported_kernels(weft_${name}_kernels TO ${name} SOURCES ${units}
                      FLAGS -DWEFT_WARP_WIDTHS=${widths})
  add_library(weft_gpu_${name} STATIC without_warpgroups.cpp $<TARGET_OBJECTS:weft_gpu_host>
            $<TARGET_OBJECTS:weft_gpu_choices>)
  target_link_libraries(weft_gpu_${name} PUBLIC weft_backend weft_${name}_kernels)
  # The host and the kernels call each other.
  target_link_libraries(weft_${name}_kernels INTERFACE weft_gpu_${name})
  weft_gpu_module(${name} weft_gpu_${name})
endfunction()

weft_ported_module(hip 32,64)
weft_ported_module(sycl 16,32,64)
