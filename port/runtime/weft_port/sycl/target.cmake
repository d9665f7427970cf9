# Defines weft_port, which a target links to be built as SYCL.
add_library(weft_port INTERFACE)
get_filename_component(weft_port_include "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
target_include_directories(weft_port SYSTEM INTERFACE "${weft_port_include}")
target_compile_features(weft_port INTERFACE cxx_std_20)
target_compile_options(weft_port INTERFACE
  -fsycl
  -fdeclspec                        # threadIdx.x is a property.
  -fno-sycl-id-queries-fit-in-int   # A grid may have more than 2^31 threads.
  -ffp-model=precise                # icpx would otherwise reorder sums.
  -fno-strict-aliasing              # CUDA code reads memory as vectors and words of other types.
  "SHELL:-Xarch_host -fwrapv"       # nvcc does not optimise host code, so overflow there wraps.
  -Wno-c++11-narrowing -Wno-register  # nvcc only warns of these.
  -Wno-unused-lambda-capture)       # A kernel captures all its parameters.
# Only the kernels that a run launches are then compiled for its device.
target_link_options(weft_port INTERFACE -fsycl -fsycl-device-code-split=per_kernel)

# SYCL's libraries lie beside the compiler and load one another, which only an RPATH covers.
get_filename_component(weft_port_compiler "${CMAKE_CXX_COMPILER}" REALPATH)
get_filename_component(weft_port_libraries "${weft_port_compiler}/../../lib" ABSOLUTE)
target_link_options(weft_port INTERFACE "LINKER:--disable-new-dtags,-rpath,${weft_port_libraries}")
