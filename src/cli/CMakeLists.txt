find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(weft ${sources})
target_link_libraries(weft PRIVATE weft_server CLI11::CLI11)
# Nothing here is on a hot path, and optimising CLI11 is a large share of the first build.
target_compile_options(weft PRIVATE $<$<CONFIG:Release>:-Og>)
