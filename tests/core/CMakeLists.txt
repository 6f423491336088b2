idem_add_test(core_test SOURCES key_test.cpp key_hash_test.cpp codec_test.cpp gamble_test.cpp values_test.cpp LABELS portable)
