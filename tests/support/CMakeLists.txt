# idem_catch: Catch2 with its main, and the include path for "support/...".
add_library(idem_catch INTERFACE)
target_include_directories(idem_catch INTERFACE "${PROJECT_SOURCE_DIR}/tests")
if(NOT TARGET Catch2::Catch2)
  find_package(Catch2 QUIET)
endif()
if(NOT TARGET Catch2::Catch2)
  _idem_make_unusable(idem_catch "the tests need Catch2: install catch2")
elseif(Catch2_VERSION VERSION_GREATER_EQUAL 3)
  target_link_libraries(idem_catch INTERFACE Catch2::Catch2WithMain)
else()
  add_library(idem_catch_main STATIC EXCLUDE_FROM_ALL catch_main.cpp)
  target_link_libraries(idem_catch_main PUBLIC Catch2::Catch2)
  set_property(TARGET idem_catch_main PROPERTY EXPORT_COMPILE_COMMANDS OFF) # not ours to lint
  target_link_libraries(idem_catch INTERFACE idem_catch_main)
endif()

# idem_test_support: child processes and a TCP proxy. POSIX only.
add_library(idem_test_support STATIC EXCLUDE_FROM_ALL loopback.cpp process.cpp proxy.cpp)
target_include_directories(idem_test_support PUBLIC "${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(idem_test_support PUBLIC idem::idem)

# This folder is part of every build, also of one that wants only an example and has no Catch2.
if(NOT IDEM_ONLY OR "tests/support" IN_LIST IDEM_ONLY)
  idem_add_test(support_tests SOURCES support_test.cpp LIBRARIES idem_test_support LABELS threads)
endif()
