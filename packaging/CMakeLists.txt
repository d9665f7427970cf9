# What is installed, by component. Each component is one Debian package.
# Libraries go in lib, with no architecture's folder, since `weft` looks for its modules there.
include(CMakePackageConfigHelpers)

install(TARGETS weft COMPONENT weft)
install(TARGETS libweft EXPORT weft
        LIBRARY DESTINATION lib COMPONENT weft NAMELINK_COMPONENT dev INCLUDES DESTINATION include)
install(FILES weft.service DESTINATION lib/systemd/system COMPONENT weft)
install(FILES ../README.md ../LICENSE DESTINATION share/doc/weft COMPONENT weft)
install(DIRECTORY ../docs DESTINATION share/doc/weft COMPONENT weft)

install(DIRECTORY ../include/weft DESTINATION include COMPONENT dev)
install(EXPORT weft NAMESPACE weft:: FILE weft-config.cmake DESTINATION lib/cmake/weft
        COMPONENT dev)
write_basic_package_version_file(weft-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/weft-config-version.cmake DESTINATION lib/cmake/weft
        COMPONENT dev)

# Man pages and completions come from --help, so that they cannot fall behind it.
function(install_manuals program component)
  set(out ${CMAKE_CURRENT_BINARY_DIR}/${program})
  install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND python3
                \"${CMAKE_CURRENT_SOURCE_DIR}/manuals.py\" \"$<TARGET_FILE:${program}>\" \"${out}\")"
          COMPONENT ${component})
  install(DIRECTORY ${out}/ DESTINATION share COMPONENT ${component})
endfunction()
install_manuals(weft weft)

function(describe_package component name depends description)
  string(TOUPPER CPACK_DEBIAN_${component} prefix)
  set(${prefix}_PACKAGE_NAME ${name} PARENT_SCOPE)
  set(${prefix}_PACKAGE_DEPENDS "${depends}" PARENT_SCOPE)
  set(${prefix}_DESCRIPTION "${description}" PARENT_SCOPE)
endfunction()
set(own_version "weft (= ${PROJECT_VERSION})")
describe_package(weft weft ca-certificates "The program and its library, for the CPU.")
describe_package(dev libweft-dev ${own_version} "Headers and CMake files for the library.")

if(TARGET weft-port)
  set_target_properties(weft-port PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS weft-port COMPONENT port)
  install_manuals(weft-port port)
  describe_package(port weft-port "clang-22, g++" "Migrates CUDA to SYCL and HIP.")
endif()

foreach(module cuda hip opencl sycl)
  if(TARGET weft-${module})
    install(TARGETS weft-${module} LIBRARY DESTINATION lib COMPONENT ${module})
    describe_package(${module} weft-${module} ${own_version} "The module for --backend ${module}.")
  endif()
endforeach()
if(TARGET weft-sycl)
  # Debian has no SYCL runtime. The user's oneAPI provides it, through the library path.
  install(CODE "file(RPATH_REMOVE FILE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/lib/libweft-sycl.so\")"
          COMPONENT sycl)
  set(CPACK_DEBIAN_SYCL_PACKAGE_SHLIBDEPS OFF)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Weft project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Runs and serves large language models")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_WEFT_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/triggers)
include(CPack)
