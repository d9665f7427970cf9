# Finds nvcc 13 or later: the system's, or else the one that `scripts/setup.sh test` installs.
# Without it, everything but the CUDA module is built. -DWEFT_CUDA=ON or OFF insists.
function(is_recent_nvcc result nvcc)
  execute_process(COMMAND ${nvcc} --version OUTPUT_VARIABLE text)
  if(NOT text MATCHES "release ([0-9]+)" OR CMAKE_MATCH_1 LESS 13)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
set(homes $ENV{WEFT_DEPS} $ENV{XDG_CACHE_HOME}/weft-dev $ENV{HOME}/.cache/weft-dev)
find_program(CMAKE_CUDA_COMPILER nvcc HINTS /usr/local/cuda/bin PATHS ${homes}
             PATH_SUFFIXES cuda/bin VALIDATOR is_recent_nvcc)

# The default is not cached, since nvcc may come after the first build.
if(NOT DEFINED WEFT_CUDA AND CMAKE_CUDA_COMPILER AND PROJECT_IS_TOP_LEVEL)
  set(WEFT_CUDA ON)
endif()
if(NOT WEFT_CUDA)
  return()
elseif(NOT CMAKE_CUDA_COMPILER)
  message(FATAL_ERROR "WEFT_CUDA needs nvcc 13 or later; `scripts/setup.sh test` installs it")
endif()

set(CMAKE_CUDA_ARCHITECTURES 80-real 89-real 90a-real 120-real CACHE STRING "GPUs to build for")
enable_language(CUDA)
# CMake 3.25.1 fails without this target, whose library CUDA 13 no longer has.
if(NOT TARGET CUDA::nvToolsExt)
  add_library(CUDA::nvToolsExt INTERFACE IMPORTED)
endif()
find_package(CUDAToolkit REQUIRED)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
# CMake 3.25.1 cannot ask nvcc for C++20 itself.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_STANDARD 20)
string(APPEND CMAKE_CUDA_FLAGS " --expt-relaxed-constexpr")
# What only Hopper's kernels use is "never referenced" on the other architectures.
string(APPEND CMAKE_CUDA_FLAGS " --diag-suppress=177")
