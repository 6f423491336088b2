# The tests that every backend runs. Its executable links this and defines idem::test::store_under_test().
add_library(idem_store_suite OBJECT EXCLUDE_FROM_ALL
  suite/contract.cpp suite/request_id_registry.cpp suite/lost_messages.cpp suite/dedup_key.cpp
  suite/token_guard.cpp suite/versioned_update.cpp suite/lease_lock.cpp)
target_link_libraries(idem_store_suite PUBLIC idem::idem idem_catch)
set_target_properties(idem_store_suite PROPERTIES UNITY_BUILD ON)

idem_add_test(policies_test
  SOURCES custom_store.cpp idempotent_test.cpp lease_lock_test.cpp token_guard_test.cpp versioned_update_test.cpp
  LIBRARIES idem_store_suite
  LABELS portable)
target_include_directories(policies_test PRIVATE "${PROJECT_SOURCE_DIR}/examples/custom_store")
