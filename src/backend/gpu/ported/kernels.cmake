# weft-port migrates kernels into the build folder, and the vendor's compiler builds what it wrote.
set(homes $ENV{WEFT_DEPS} $ENV{XDG_CACHE_HOME}/weft-dev $ENV{HOME}/.cache/weft-dev)
find_program(WEFT_SYCL_COMPILER icpx PATHS ${homes} PATH_SUFFIXES sycl/bin)
find_program(WEFT_HIP_COMPILER hipcc HINTS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES bin)
find_path(WEFT_CUDA_INCLUDE cuda_runtime.h HINTS ENV CUDA_PATH /usr/local/cuda PATHS ${homes}
          PATH_SUFFIXES include cuda/include)
set(WEFT_HIP_ARCHITECTURES "" CACHE STRING "AMD GPUs to build for (default: this machine's)")

function(weft_can_port name result)
  string(TOUPPER WEFT_${name} option)
  set(${result} OFF PARENT_SCOPE)
  if(DEFINED ${option} AND NOT ${option})
    return()
  elseif(TARGET weft-port AND WEFT_CUDA_INCLUDE AND ${option}_COMPILER)
    set(${result} ON PARENT_SCOPE)
  elseif(${option})
    message(FATAL_ERROR "${option} needs weft-port, CUDA's headers and ${option}_COMPILER; "
                        "`make ${name}` installs them")
  endif()
endfunction()

# weft_ported_kernels(NAME TO hip|sycl SOURCES file.cu... [FLAGS flag...]) makes a library that the
# host's own compiler can link, and that brings the vendor's runtime with it.
function(weft_ported_kernels name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "TO" "SOURCES;FLAGS")
  string(TOUPPER WEFT_${arg_TO}_COMPILER compiler)
  file(REAL_PATH ${${compiler}} real_compiler)
  cmake_path(SET toolkit NORMALIZE ${real_compiler}/../..)
  set(src ${PROJECT_SOURCE_DIR}/src)
  file(GLOB_RECURSE included CONFIGURE_DEPENDS ${src}/backend/gpu/*.h ${src}/backend/gpu/*.cu*)
  file(GLOB other_headers CONFIGURE_DEPENDS ${src}/backend/*.h ${src}/cache/*.h ${src}/formats/*.h
       ${src}/base/*.h ${PROJECT_SOURCE_DIR}/include/weft/*.h)
  set(out ${CMAKE_CURRENT_BINARY_DIR}/${name})
  set(archive ${out}/build/libmigrated.a)
  if(arg_TO STREQUAL hip)
    list(JOIN WEFT_HIP_ARCHITECTURES $<SEMICOLON> architectures)
    set(options -DGPU_TARGETS=${architectures})
  endif()

  # What has not changed keeps its time, so only the rest is compiled again.
  add_custom_command(OUTPUT ${out}/built BYPRODUCTS ${archive} VERBATIM
    DEPENDS weft-port ${arg_SOURCES} ${included} ${other_headers}
    COMMENT "Porting and building ${name}"
    COMMAND weft-port --to ${arg_TO} --out ${out} --warp-size native --warp-parameter Width
            --cuda-include-path ${WEFT_CUDA_INCLUDE} ${arg_SOURCES}
            -- -std=c++20 -w ${arg_FLAGS} -I${src} -I${PROJECT_SOURCE_DIR}/include
    COMMAND ${CMAKE_COMMAND} -S ${out} -B ${out}/build -G ${CMAKE_GENERATOR} --log-level=WARNING
            -DCMAKE_CXX_COMPILER=${${compiler}} -DCMAKE_POSITION_INDEPENDENT_CODE=ON ${options}
    COMMAND ${CMAKE_COMMAND} --build ${out}/build
    COMMAND ${CMAKE_COMMAND} -E touch ${out}/built)
  add_custom_target(${name}_build DEPENDS ${out}/built)
  add_library(${name} STATIC IMPORTED GLOBAL)
  set_target_properties(${name} PROPERTIES IMPORTED_LOCATION ${archive})
  add_dependencies(${name} ${name}_build)

  if(arg_TO STREQUAL hip)
    find_library(WEFT_HIP_RUNTIME amdhip64 HINTS ${toolkit}/lib REQUIRED)
    target_link_libraries(${name} INTERFACE ${WEFT_HIP_RUNTIME})
    return()
  endif()

  # SYCL links device code in a step of its own. Kernels stay apart, so that a run compiles for its
  # device only those that it launches.
  set(images ${out}/build/images.o)
  list(TRANSFORM arg_SOURCES REPLACE "^.*/(.*)\\.cu$" "\\1.sycl.cpp.o" OUTPUT_VARIABLE objects)
  add_custom_command(OUTPUT ${images} DEPENDS ${archive} WORKING_DIRECTORY ${out}/build VERBATIM
    COMMENT "Linking the device code of ${name}"
    COMMAND ${CMAKE_AR} x ${archive}
    COMMAND ${${compiler}} -fsycl -fsycl-link -fsycl-device-code-split=per_kernel -fPIC
            ${objects} -o ${images})
  add_custom_target(${name}_images DEPENDS ${images})
  add_dependencies(${name}_images ${name}_build)
  add_dependencies(${name} ${name}_images)
  # SYCL's libraries load one another, which only an RPATH covers.
  target_link_options(${name} INTERFACE ${images} LINKER:--disable-new-dtags,-rpath,${toolkit}/lib)
  set_property(TARGET ${name} PROPERTY INTERFACE_LINK_DEPENDS ${images})
  foreach(library sycl intlc)
    target_link_libraries(${name} INTERFACE ${toolkit}/lib/lib${library}.so)
  endforeach()
endfunction()
