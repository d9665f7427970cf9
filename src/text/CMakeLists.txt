find_package(simdjson REQUIRED)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)

weft_layer(text USES formats)
target_link_libraries(weft_text PRIVATE simdjson::simdjson PkgConfig::PCRE2 PkgConfig::UTF8PROC)
