idem_add_test(content_key_test SOURCES content_key_test.cpp LIBRARIES idem::content_key idem_test_support)
