idem_add_program(quick_start SOURCES main.cpp)
idem_add_command_test(quick_start COMMAND quick_start)
set_tests_properties(quick_start PROPERTIES PASS_REGULAR_EXPRESSION
                     "^executed\nreplayed\nmismatch\nthe bank timed out\nin_doubt\nthe bank was called 2 times\n$")
