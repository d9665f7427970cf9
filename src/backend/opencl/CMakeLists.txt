# The module is there if OpenCL's headers and loader are, unless -DWEFT_OPENCL=OFF.
find_package(OpenCL QUIET)
option(WEFT_OPENCL "Build the OpenCL module" ${OpenCL_FOUND})
if(NOT WEFT_OPENCL)
  return()
endif()
find_package(OpenCL REQUIRED)

file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cl)
add_custom_command(OUTPUT embedded.cpp DEPENDS ${kernels} embed.cmake VERBATIM
  COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/module.cpp$")
add_library(weft_opencl STATIC ${sources} embedded.cpp $<TARGET_OBJECTS:weft_gpu_host>)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp PROPERTIES
                            SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(weft_opencl PUBLIC weft_backend OpenCL::OpenCL)
weft_gpu_module(opencl weft_opencl ${CMAKE_CURRENT_SOURCE_DIR}/module.cpp)
