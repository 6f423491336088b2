idem_add_program(dying_consumer SOURCES die_before_ack.cpp LIBRARIES credit_consumer_code)
target_link_options(dying_consumer PRIVATE -Wl,--wrap=amqp_basic_ack)

idem_add_test(rabbitmq_test SOURCES rabbitmq_test.cpp LIBRARIES idem::sqlite rabbitmq idem_test_support
              LABELS prove TIMEOUT 300)
target_include_directories(rabbitmq_test PRIVATE "${PROJECT_SOURCE_DIR}/examples")
target_compile_definitions(rabbitmq_test PRIVATE CONSUMER="$<TARGET_FILE:credit_consumer>"
                                                 DYING_CONSUMER="$<TARGET_FILE:dying_consumer>")
add_dependencies(rabbitmq_test credit_consumer dying_consumer)
