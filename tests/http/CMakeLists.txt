idem_add_test(http_test
              SOURCES key_header_test.cpp json_test.cpp fingerprint_test.cpp recording_test.cpp route_test.cpp
                      adapters_test.cpp token_test.cpp transaction_test.cpp httplib_test.cpp beast_test.cpp
                      manual.cpp
              LIBRARIES idem::httplib idem::beast idem::sqlite idem_test_support LABELS threads)
# ThreadSanitizer does not know the fences in Asio, which idem does not rely on.
target_compile_options(http_test PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
