idem_add_test(consumer_test SOURCES consumer_test.cpp batch_test.cpp transact_test.cpp
              LIBRARIES idem::sqlite idem_test_support LABELS threads)
