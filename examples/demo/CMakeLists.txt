file(GLOB sources CONFIGURE_DEPENDS *.cpp)
idem_add_program(idem_demo SOURCES ${sources} LIBRARIES idem::content_key)
idem_add_command_test(demo COMMAND idem_demo LABELS threads)
