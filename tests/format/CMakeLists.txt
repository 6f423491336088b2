idem_add_test(format_test SOURCES format_test.cpp LABELS portable)
