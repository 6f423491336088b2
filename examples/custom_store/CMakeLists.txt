idem_add_program(custom_store SOURCES main.cpp)
idem_add_command_test(custom_store COMMAND custom_store LABELS portable)
