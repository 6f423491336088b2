idem_add_test(testing_test SOURCES conformance_test.cpp faulty_store_test.cpp manual_page.cpp LABELS threads portable)
