# An outside project. It fetches Weft if given -DWEFT_GIT=URL, and otherwise finds it installed.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(WEFT_GIT)
  include(FetchContent)
  FetchContent_Declare(weft GIT_REPOSITORY ${WEFT_GIT} GIT_TAG ${WEFT_COMMIT})
  FetchContent_MakeAvailable(weft)
else()
  find_package(weft 0.1 REQUIRED)
endif()

add_executable(ask ../../../examples/ask.cpp)
target_link_libraries(ask PRIVATE weft::weft)
