# scripts/setup.sh builds XGrammar in WEFT_DEPS.
set(homes $ENV{WEFT_DEPS} $ENV{XDG_CACHE_HOME}/weft-dev $ENV{HOME}/.cache/weft-dev)
find_path(XGRAMMAR_SOURCE include/xgrammar/xgrammar.h HINTS ${homes} PATH_SUFFIXES xgrammar REQUIRED)
find_library(XGRAMMAR_LIBRARY xgrammar HINTS ${XGRAMMAR_SOURCE}/build REQUIRED)

# A copy whose `operator new` is ours. work_limit.h says why.
set(limited ${CMAKE_CURRENT_BINARY_DIR}/libxgrammar_limited.a)
add_custom_command(
  OUTPUT ${limited}
  COMMAND ${CMAKE_OBJCOPY} --redefine-sym _Znwm=weft_xgrammar_new ${XGRAMMAR_LIBRARY} ${limited}
  DEPENDS ${XGRAMMAR_LIBRARY})

weft_layer(grammar USES text sampling)
target_sources(weft_grammar PRIVATE ${limited})
target_include_directories(weft_grammar SYSTEM PRIVATE
  ${XGRAMMAR_SOURCE}/include ${XGRAMMAR_SOURCE}/cpp
  ${XGRAMMAR_SOURCE}/3rdparty/dlpack/include ${XGRAMMAR_SOURCE}/3rdparty/picojson)
target_link_libraries(weft_grammar PRIVATE ${limited})
# The time goes inside XGrammar, so optimising this folder would only slow the build.
target_compile_options(weft_grammar PRIVATE $<$<CONFIG:Release>:-Og>)
