# scripts/setup.sh builds XGrammar in WEFT_DEPS.
set(homes $ENV{WEFT_DEPS} $ENV{XDG_CACHE_HOME}/weft-dev $ENV{HOME}/.cache/weft-dev)
find_path(XGRAMMAR_SOURCE include/xgrammar/xgrammar.h HINTS ${homes} PATH_SUFFIXES xgrammar REQUIRED)
find_library(XGRAMMAR_LIBRARY xgrammar HINTS ${XGRAMMAR_SOURCE}/build REQUIRED)

weft_layer(grammar USES text sampling)
target_include_directories(weft_grammar SYSTEM
  PRIVATE ${XGRAMMAR_SOURCE}/include ${XGRAMMAR_SOURCE}/3rdparty/dlpack/include)
target_link_libraries(weft_grammar PRIVATE ${XGRAMMAR_LIBRARY})
