# scripts/setup.sh builds XGrammar in WEFT_DEPS.
set(homes $ENV{WEFT_DEPS} $ENV{XDG_CACHE_HOME}/weft-dev $ENV{HOME}/.cache/weft-dev)
find_path(XGRAMMAR_SOURCE include/xgrammar/xgrammar.h HINTS ${homes} PATH_SUFFIXES xgrammar REQUIRED)
find_library(XGRAMMAR_LIBRARY xgrammar HINTS ${XGRAMMAR_SOURCE}/build REQUIRED)

set(xgrammar_headers ${XGRAMMAR_SOURCE}/include ${XGRAMMAR_SOURCE}/cpp
  ${XGRAMMAR_SOURCE}/3rdparty/dlpack/include ${XGRAMMAR_SOURCE}/3rdparty/picojson)

# When XGrammar 0.2.9 looks ahead, it cuts the ends of a class's ranges to one byte, and so its masks
# are wrong before a class such as [^"] or [\u4e00-\u9fa5]. Its parser is built again without that.
file(READ ${XGRAMMAR_SOURCE}/cpp/earley_parser.cc parser)
foreach(end "i" "i + 1")
  string(REPLACE "static_cast<uint8_t>(sub_sequence[${end}])" "sub_sequence[${end}]"
    parser "${parser}")
endforeach()
file(CONFIGURE OUTPUT earley_parser.cc CONTENT "@parser@" @ONLY)
add_library(xgrammar_parser OBJECT ${CMAKE_CURRENT_BINARY_DIR}/earley_parser.cc)
set_target_properties(xgrammar_parser PROPERTIES CXX_STANDARD 17 UNITY_BUILD OFF)
target_include_directories(xgrammar_parser SYSTEM PRIVATE ${xgrammar_headers})
target_compile_options(xgrammar_parser PRIVATE -O2 -w -fno-sanitize=all)

# A copy of the library with that parser, whose `operator new` is ours. work_limit.h says why.
set(limited ${CMAKE_CURRENT_BINARY_DIR}/libxgrammar_limited.a)
add_custom_command(
  OUTPUT ${limited}
  COMMAND ${CMAKE_COMMAND} -E copy ${XGRAMMAR_LIBRARY} ${limited}
  COMMAND ${CMAKE_AR} r ${limited} $<TARGET_OBJECTS:xgrammar_parser>
  COMMAND ${CMAKE_OBJCOPY} --redefine-sym _Znwm=weft_xgrammar_new ${limited}
  DEPENDS ${XGRAMMAR_LIBRARY} xgrammar_parser $<TARGET_OBJECTS:xgrammar_parser>)

weft_layer(grammar USES text sampling)
target_sources(weft_grammar PRIVATE ${limited})
target_include_directories(weft_grammar SYSTEM PRIVATE ${xgrammar_headers})
target_link_libraries(weft_grammar PRIVATE ${limited})
# The time goes inside XGrammar, so optimising this folder would only slow the build.
target_compile_options(weft_grammar PRIVATE $<$<CONFIG:Release>:-Og>)
