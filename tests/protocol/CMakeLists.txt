idem_add_test(protocol_test
  SOURCES record_test.cpp run_test.cpp lease_test.cpp steps_test.cpp claim_test.cpp inspect_test.cpp event_test.cpp
          background_test.cpp replay_test.cpp
  LABELS threads portable)
