idem_add_test(net_test SOURCES wait_test.cpp LIBRARIES idem_test_support LABELS threads)
