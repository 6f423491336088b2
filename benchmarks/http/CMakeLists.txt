idem_add_program(bench_http
  SOURCES fingerprints.cpp main.cpp routes.cpp
  LIBRARIES idem::beast idem::httplib idem_test_support)
