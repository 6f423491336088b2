idem_add_test(asio_test SOURCES co_run_test.cpp cancellation_test.cpp load_test.cpp LIBRARIES idem::asio
              LABELS threads)
