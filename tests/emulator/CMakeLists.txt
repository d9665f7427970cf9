find_package(Boost 1.81 REQUIRED COMPONENTS context)

# weft_emulated_kernels(TARGET file.cu...) adds kernels to a target, as C++.
function(weft_emulated_kernels target)
  target_sources(${target} PRIVATE ${ARGN})
  # A GPU faults on a misaligned access, which this processor would let pass.
  set(options -Wno-unknown-pragmas -fno-strict-aliasing -fsanitize=alignment
              -fsanitize-undefined-trap-on-error)
  set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "${options}")
  target_include_directories(${target} BEFORE PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/include)
  target_compile_definitions(${target} PRIVATE WEFT_WARP_WIDTHS=16,32,64)
endfunction()

# gpu::Device and the threads of a block.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(weft_emulator OBJECT ${sources})
target_include_directories(weft_emulator PUBLIC ..)
target_link_libraries(weft_emulator PUBLIC weft_backend Boost::context)

# The whole GPU back end on it.
file(GLOB_RECURSE kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/backend/gpu/*.cu)
list(FILTER kernels EXCLUDE REGEX /src/backend/gpu/cuda/)
add_library(weft_gpu_emulated STATIC $<TARGET_OBJECTS:weft_emulator>
                                     $<TARGET_OBJECTS:weft_gpu_host>
            $<TARGET_OBJECTS:weft_gpu_choices>)
target_include_directories(weft_gpu_emulated PUBLIC ..)
target_link_libraries(weft_gpu_emulated PUBLIC weft_backend Boost::context)
weft_emulated_kernels(weft_gpu_emulated ${kernels})

weft_test(emulator LINKS weft_gpu_emulated)
weft_emulated_kernels(emulator_test self_test/emulator_test.cu)

# For `--backend emulated`, which runs whole models.
weft_gpu_module(emulated weft_gpu_emulated)
