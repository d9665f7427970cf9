# weft_layer(NAME [USES layer...] [EXCEPT folder...]) makes the static library weft_NAME from the
# calling folder.
#
# src/ is never on the include path. Each layer exports a folder that holds one link to itself, so
# `#include "NAME/file.h"` compiles only in targets that use that layer.
function(weft_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;EXCEPT")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  foreach(folder ${arg_EXCEPT})
    file(GLOB_RECURSE excepted ${folder}/*.cpp)
    list(REMOVE_ITEM sources ${excepted})
  endforeach()
  add_library(weft_${name} STATIC ${sources})

  set(exported ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${exported})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${exported}/${name} SYMBOLIC)
  target_include_directories(weft_${name} PUBLIC ${exported} ${PROJECT_SOURCE_DIR}/include)

  list(TRANSFORM arg_USES PREPEND weft_)
  target_link_libraries(weft_${name} PUBLIC ${arg_USES})
endfunction()
