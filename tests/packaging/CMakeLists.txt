foreach(route include fetch_content fetch_content_with_store fetched_dependencies moved_install archive refusals)
  idem_add_command_test(install_${route} LABELS tooling
                        COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/routes.sh" ${route})
  set_property(TEST install_${route} PROPERTY ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER}")
endforeach()

# ./dev demo and ./dev shop install no test framework.
idem_add_command_test(examples_without_catch2 LABELS tooling
  COMMAND "${CMAKE_COMMAND}" -S "${PROJECT_SOURCE_DIR}" -B "${CMAKE_CURRENT_BINARY_DIR}/without_catch2"
          -G "${CMAKE_GENERATOR}" "-DIDEM_ONLY=examples/(demo|shop)" -DCMAKE_DISABLE_FIND_PACKAGE_Catch2=ON)
