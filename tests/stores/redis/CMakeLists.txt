idem_add_test(redis_test
  SOURCES url_test.cpp server_test.cpp connection_test.cpp replication_test.cpp sentinel_test.cpp cluster_test.cpp
  LIBRARIES idem::redis idem_test_support
  LABELS threads servers redis)
