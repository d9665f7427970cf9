# Defines weft_port, which a target links to be built as HIP.
set(GPU_TARGETS "" CACHE STRING "AMD architectures, as in gfx90a;gfx1030 (default: this machine's)")

set(weft_port_architectures ${GPU_TARGETS})
if(NOT weft_port_architectures)
  get_filename_component(weft_port_tools "${CMAKE_CXX_COMPILER}" DIRECTORY)
  execute_process(COMMAND "${weft_port_tools}/rocm_agent_enumerator"
    OUTPUT_VARIABLE weft_port_agents ERROR_QUIET)
  string(REGEX MATCHALL "gfx[1-9][0-9a-f]+" weft_port_architectures "${weft_port_agents}")
  list(REMOVE_DUPLICATES weft_port_architectures)
endif()
if(NOT weft_port_architectures)
  set(weft_port_architectures gfx90a gfx1030)
  message(STATUS "No AMD GPU found: building for gfx90a and gfx1030; -DGPU_TARGETS names others")
endif()
list(TRANSFORM weft_port_architectures PREPEND --offload-arch=)

add_library(weft_port INTERFACE)
get_filename_component(weft_port_include "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
target_include_directories(weft_port SYSTEM INTERFACE "${weft_port_include}")
target_compile_features(weft_port INTERFACE cxx_std_20)
target_compile_options(weft_port INTERFACE
  ${weft_port_architectures}
  -fno-strict-aliasing                    # CUDA code reads memory as vectors and words of other types.
  -Wno-c++11-narrowing -Wno-register      # nvcc only warns of these.
  -Wno-unused-result -Wno-unused-value)   # hipError_t is [[nodiscard]], and cudaError_t is not.
target_link_options(weft_port INTERFACE ${weft_port_architectures})

# Lets device code use functions and variables of other files, as nvcc's -rdc does.
option(WEFT_PORT_RDC "Link device code across files" OFF)
if(WEFT_PORT_RDC)
  target_compile_options(weft_port INTERFACE -fgpu-rdc)
  target_link_options(weft_port INTERFACE -fgpu-rdc --hip-link)
endif()
