idem_add_program(idem_shop SOURCES main.cpp pages.cpp
                 LIBRARIES idem::httplib idem::content_key idem::sqlite idem::postgres idem::mysql idem::redis)
