include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_DATADIR}/idem")
configure_package_config_file(packaging/idem-config.cmake.in idem-config.cmake
                              INSTALL_DESTINATION "${package_dir}" PATH_VARS CMAKE_INSTALL_INCLUDEDIR
                              NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(idem-config-version.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)

install(DIRECTORY include/idem TYPE INCLUDE)
install(FILES "${PROJECT_BINARY_DIR}/idem-config.cmake" "${PROJECT_BINARY_DIR}/idem-config-version.cmake"
              packaging/targets.cmake LICENSE
        DESTINATION "${package_dir}")

# The target `package` makes the release archive: the installed tree, which suits every system.
if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME idem-${PROJECT_VERSION})
  include(CPack)
endif()
