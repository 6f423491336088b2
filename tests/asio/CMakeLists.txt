idem_add_test(asio_test SOURCES co_run_test.cpp cancellation_test.cpp load_test.cpp fork_test.cpp
              LIBRARIES idem::asio LABELS threads)
# ThreadSanitizer does not know the fences in Asio, which idem does not rely on.
target_compile_options(asio_test PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
# Apart, since ThreadSanitizer cannot follow a forked child that starts threads.
idem_add_command_test(asio_fork_test COMMAND asio_test "[fork]")

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_library(owning_lambda OBJECT EXCLUDE_FROM_ALL owning_lambda.cpp)
  target_link_libraries(owning_lambda PRIVATE idem::asio)
  set_target_properties(owning_lambda PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  idem_add_command_test(owning_lambda_message LABELS tooling
                        COMMAND "${CMAKE_COMMAND}" --build "${CMAKE_BINARY_DIR}" --target owning_lambda)
  set_tests_properties(owning_lambda_message PROPERTIES RUN_SERIAL ON
                       PASS_REGULAR_EXPRESSION "static assertion failed: inside co_await")
endif()
