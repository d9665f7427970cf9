find_package(CURL 7.85 REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

weft_layer(formats USES base)
target_link_libraries(weft_formats PRIVATE CURL::libcurl OpenSSL::Crypto)

# GPU modules link these alone. In one object with the hub's client, they would bring curl along.
set_source_files_properties(dequantize.cpp quantize.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
