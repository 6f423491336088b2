# Code that exists only to be quoted by the manual: Catch2 test cases, one file a page.
file(GLOB pages CONFIGURE_DEPENDS *.cpp)
idem_add_test(docs_code SOURCES ${pages} LIBRARIES idem_test_support ${usable_components})
set_target_properties(docs_code PROPERTIES CXX_STANDARD 20) # so that any application can copy it

idem_add_command_test(docs LABELS tooling COMMAND python3 -B "${CMAKE_CURRENT_SOURCE_DIR}/check_docs.py"
                      "${PROJECT_SOURCE_DIR}" "${PROJECT_BINARY_DIR}/compile_commands.json")
idem_add_command_test(docs_checker LABELS tooling
                      COMMAND python3 -B "${CMAKE_CURRENT_SOURCE_DIR}/test_check_docs.py")
