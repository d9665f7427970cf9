find_package(prometheus-cpp REQUIRED)

weft_layer(server USES engine grammar http)
target_link_libraries(weft_server PRIVATE prometheus-cpp::core)
# A token's JSON takes microseconds either way, and -O2 would double this folder's build.
target_compile_options(weft_server PRIVATE $<$<CONFIG:Release>:-Og>)

include(page/embed.cmake)
weft_embed_page(weft_server)
