# One program tests every SQL store. IDEM_SQL_BACKEND says which, and hidden tags add what applies only there.
idem_add_program(sql_test
  SOURCES shop.cpp store_test.cpp lock_wait_test.cpp batch_test.cpp transact_test.cpp join_test.cpp table_test.cpp
          pool_test.cpp purge_test.cpp server_test.cpp sqlite_test.cpp postgres_test.cpp mysql_test.cpp
          operator_test.cpp manual_test.cpp
  LIBRARIES idem::sqlite idem::postgres idem::mysql idem_catch idem_test_support idem_store_suite)
add_dependencies(sql_test idem_operator)
target_compile_definitions(sql_test PRIVATE IDEM_OPERATOR="$<TARGET_FILE:idem_operator>")

function(idem_add_sql_test backend tags)
  idem_add_command_test(${backend}_test COMMAND sql_test "~[.],${tags}" LABELS ${ARGN})
  set_tests_properties(${backend}_test PROPERTIES ENVIRONMENT IDEM_SQL_BACKEND=${backend})
endfunction()

idem_add_sql_test(sqlite "[sqlite]" threads)
idem_add_sql_test(postgres "[server],[outage],[postgres]" threads)
idem_add_sql_test(pgbouncer "[server]")
idem_add_sql_test(mysql "[server],[outage],[mysql]" servers mysql)
