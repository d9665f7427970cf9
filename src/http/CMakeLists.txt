find_package(Boost 1.81 REQUIRED CONFIG)

weft_layer(http USES base)
target_link_libraries(weft_http PRIVATE Boost::headers)
target_compile_options(weft_http PRIVATE $<$<CONFIG:Release>:-O1>)
