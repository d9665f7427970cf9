find_package(CURL 7.85 REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

weft_layer(formats USES base)
target_link_libraries(weft_formats PRIVATE CURL::libcurl OpenSSL::Crypto)
