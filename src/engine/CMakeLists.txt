weft_layer(engine USES text sampling config)

# libweft: the layers up to here, with only the public API exported.
add_library(libweft SHARED $<TARGET_OBJECTS:weft_engine> $<TARGET_OBJECTS:weft_config>)
add_library(weft::weft ALIAS libweft)
set_target_properties(libweft PROPERTIES OUTPUT_NAME weft EXPORT_NAME weft
                      VERSION ${PROJECT_VERSION} SOVERSION 0)
target_include_directories(libweft INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(libweft INTERFACE cxx_std_20)
target_link_libraries(libweft PRIVATE weft_engine)
