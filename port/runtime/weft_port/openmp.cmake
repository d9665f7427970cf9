# Defines weft_port_openmp, which a target links to use OpenMP on the host. Some packages of icpx
# and hipcc come without it. OpenMP lets a team have one thread, so the program is still right.
add_library(weft_port_openmp INTERFACE)
find_package(OpenMP QUIET COMPONENTS CXX)
if(OpenMP_CXX_FOUND)
  target_link_libraries(weft_port_openmp INTERFACE OpenMP::OpenMP_CXX)
else()
  message(WARNING "This compiler has no OpenMP library: parallel regions will run on one thread")
  target_include_directories(weft_port_openmp SYSTEM INTERFACE "${CMAKE_CURRENT_LIST_DIR}/one_thread")
endif()
