add_executable(ask ask.cpp)
target_link_libraries(ask PRIVATE weft::weft)
