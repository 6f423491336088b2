idem_add_test(http_test
              SOURCES key_header_test.cpp json_test.cpp fingerprint_test.cpp recording_test.cpp route_test.cpp
                      adapters_test.cpp token_test.cpp transaction_test.cpp httplib_test.cpp beast_test.cpp
                      manual.cpp
              LIBRARIES idem::httplib idem::beast idem::sqlite idem_test_support LABELS threads)
