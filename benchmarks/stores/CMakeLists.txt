idem_add_program(bench_stores
  SOURCES main.cpp redis.cpp scale.cpp sql.cpp tour.cpp
  LIBRARIES idem::asio idem::mysql idem::postgres idem::redis idem::sqlite idem_test_support)

# These check the answers of a few calls, and time nothing. Labelled so that the sanitizer builds skip the program.
foreach(part IN ITEMS policies sqlite)
  idem_add_command_test(bench_${part} COMMAND bench_stores quick ${part} LABELS tooling)
endforeach()
