idem_add_test(redis_test
  SOURCES url_test.cpp server_test.cpp connection_test.cpp replication_test.cpp sentinel_test.cpp cluster_test.cpp
          policy_test.cpp
  LIBRARIES idem::redis idem_test_support
  LABELS threads servers redis)
add_dependencies(redis_test redis_adapter)
target_compile_definitions(redis_test PRIVATE IDEM_REDIS_ADAPTER="$<TARGET_FILE:redis_adapter>")

idem_add_program(redis_suite SOURCES topologies.cpp LIBRARIES idem::redis idem_store_suite idem_test_support)
foreach(topology single tls sentinel cluster)
  idem_add_command_test(redis_suite_${topology} COMMAND redis_suite LABELS threads servers redis)
  set_tests_properties(redis_suite_${topology} PROPERTIES ENVIRONMENT IDEM_REDIS_TOPOLOGY=${topology})
endforeach()
