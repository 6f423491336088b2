idem_add_test(any_store_test SOURCES any_store_test.cpp LABELS portable)
