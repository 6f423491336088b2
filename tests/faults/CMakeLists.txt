idem_add_program(faults_worker
  SOURCES worker.cpp backend.cpp
  LIBRARIES idem::redis idem::sqlite idem::postgres idem::mysql idem_test_support)

idem_add_program(faults
  SOURCES main.cpp trial.cpp common_faults.cpp redis_faults.cpp sql_faults.cpp
  LIBRARIES idem::redis idem::sqlite idem_test_support)
add_dependencies(faults faults_worker)
find_library(IDEM_FAKETIME_LIBRARY libfaketimeMT.so.1 PATH_SUFFIXES faketime)
target_compile_definitions(faults PRIVATE
  IDEM_FAULTS_WORKER="$<TARGET_FILE:faults_worker>" IDEM_FAKETIME_LIBRARY="${IDEM_FAKETIME_LIBRARY}")

idem_add_command_test(real_faults COMMAND faults LABELS prove TIMEOUT 1500)
