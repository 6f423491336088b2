idem_add_test(json_codec_test SOURCES json_test.cpp LIBRARIES idem::json)
