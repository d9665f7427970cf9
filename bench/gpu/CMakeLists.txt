file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(gpu_bench ${sources})
target_link_libraries(gpu_bench PRIVATE weft_model)
