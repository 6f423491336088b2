idem_add_test(asio_test SOURCES co_run_test.cpp cancellation_test.cpp load_test.cpp fork_test.cpp
              LIBRARIES idem::asio LABELS threads)
# ThreadSanitizer does not know the fences in Asio, which idem does not rely on.
target_compile_options(asio_test PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
# Apart, since ThreadSanitizer cannot follow a forked child that starts threads.
idem_add_command_test(asio_fork_test COMMAND asio_test "[fork]")
