# Builds and runs the tests. `test asan` adds AddressSanitizer and UBSan, `test tsan` ThreadSanitizer.
# The sanitizer builds use clang, which compiles them in about half of GCC's time.
need test
case ${1:-} in
  "")
    configure test
    compile
    check -LE prove
    ;;
  asan)
    need clang
    configure_clang asan -DIDEM_SANITIZE=address,undefined
    compile tested
    check -LE 'prove|tooling'
    ;;
  tsan)
    need clang
    configure_clang tsan -DIDEM_SANITIZE=thread
    compile tested_threads
    check -L threads -LE 'prove|tooling'
    ;;
  *) fail "test takes asan, tsan or nothing, not '$1'" ;;
esac
