idem_add_program(redis_adapter SOURCES main.cpp LIBRARIES idem::redis)
