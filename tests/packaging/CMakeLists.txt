foreach(route include fetch_content fetch_content_with_store fetched_dependencies moved_install archive refusals)
  idem_add_command_test(install_${route} LABELS tooling
                        COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/routes.sh" ${route})
  set_property(TEST install_${route} PROPERTY ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER}")
endforeach()
