idem_add_program(idem_operator SOURCES main.cpp LIBRARIES idem::sqlite idem::postgres idem::mysql)
