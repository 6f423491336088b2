# An object library, so that the crash test can link this very code.
add_library(credit_consumer_code OBJECT main.cpp)
target_link_libraries(credit_consumer_code PUBLIC idem::sqlite rabbitmq)
idem_add_program(credit_consumer LIBRARIES credit_consumer_code)
