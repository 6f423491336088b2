# Building this checks its static_asserts.
idem_add_test(mistakes_test SOURCES mistakes_test.cpp LABELS portable)

# What the author of an incomplete backend is told. The same file compiles once the backend is complete.
add_library(complete_store OBJECT incomplete_store.cpp)
target_compile_definitions(complete_store PRIVATE COMPLETE)
target_link_libraries(complete_store PRIVATE idem::idem)

add_library(incomplete_store OBJECT EXCLUDE_FROM_ALL incomplete_store.cpp)
target_link_libraries(incomplete_store PRIVATE idem::idem)
set_target_properties(incomplete_store PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
idem_add_command_test(incomplete_store_message
  COMMAND "${CMAKE_COMMAND}" --build "${CMAKE_BINARY_DIR}" --target incomplete_store
  LABELS tooling)
set_tests_properties(incomplete_store_message PROPERTIES
  PASS_REGULAR_EXPRESSION "an idem Store needs: idem::PutResult put_if"
  FAIL_REGULAR_EXPRESSION "an idem Store needs: std::optional"
  RUN_SERIAL ON)
