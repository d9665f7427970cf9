find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)

weft_layer(base)
target_link_libraries(weft_base
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE OpenSSL::Crypto spdlog::spdlog Threads::Threads PkgConfig::XXHASH)
target_compile_definitions(weft_base PUBLIC WEFT_VERSION="${PROJECT_VERSION}")
