idem_add_test(memory_test SOURCES memory_test.cpp LIBRARIES idem_store_suite LABELS threads portable)
if(IDEM_SANITIZE MATCHES undefined)
  target_compile_options(memory_test PRIVATE -fsanitize=null,alignment)
endif()
