idem_add_test(retry_test SOURCES retry_test.cpp http_test.cpp httplib_test.cpp
              LIBRARIES idem::httplib idem_test_support)
