# POSIX only: these fork, exit, and replace operator new.
idem_add_test(lifetimes_test
  SOURCES heap.cpp allocation_test.cpp limits_test.cpp process_test.cpp
  LIBRARIES idem_test_support)
target_compile_definitions(lifetimes_test PRIVATE THIS_PROGRAM="$<TARGET_FILE:lifetimes_test>")
