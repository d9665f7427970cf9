pkg_check_modules(YAML_CPP REQUIRED IMPORTED_TARGET yaml-cpp)

weft_layer(config USES base)
target_link_libraries(weft_config PRIVATE PkgConfig::YAML_CPP)
