# These run the program of examples/shop, so IDEM_ONLY must name both folders.
idem_add_test(shop_test SOURCES api_test.cpp browser_test.cpp nginx_test.cpp
              LIBRARIES idem::httplib idem::redis idem_test_support)
target_compile_definitions(shop_test PRIVATE "SHOP_PROGRAM=\"$<TARGET_FILE:idem_shop>\"")
add_dependencies(shop_test idem_shop)

# Catch2 leaves out a test whose tag starts with a dot, unless it is asked for.
foreach(check IN ITEMS stores browser nginx)
  idem_add_command_test(shop_${check} COMMAND shop_test [${check}] LABELS prove TIMEOUT 300)
endforeach()
