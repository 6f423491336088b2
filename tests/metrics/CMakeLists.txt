idem_add_test(metrics_test SOURCES metrics_test.cpp LABELS threads portable)
