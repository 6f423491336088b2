idem_add_test(scale_test SOURCES scale_test.cpp)
target_compile_options(scale_test PRIVATE -O2)
