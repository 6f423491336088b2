idem_add_test(memory_test SOURCES memory_test.cpp LIBRARIES idem_store_suite LABELS threads portable)
