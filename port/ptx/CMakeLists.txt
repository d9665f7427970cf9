find_package(fmt REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(weft_port_ptx STATIC ${sources})
set_target_properties(weft_port_ptx PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
  UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
target_compile_options(weft_port_ptx PRIVATE $<$<CONFIG:Release>:-Og>)
target_compile_definitions(weft_port_ptx PRIVATE _GLIBCXX_ASSERTIONS)
target_include_directories(weft_port_ptx PUBLIC ..)
target_link_libraries(weft_port_ptx PRIVATE fmt::fmt)
