idem_add_test(consumer_test SOURCES consumer_test.cpp batch_test.cpp transact_test.cpp
              LIBRARIES idem::sqlite idem_test_support LABELS threads)
idem_add_test(consumer_servers_test SOURCES servers_test.cpp
              LIBRARIES idem::postgres idem::mysql idem_test_support LABELS prove)
