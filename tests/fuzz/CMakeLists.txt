# Each file in targets/ is one fuzz target. An ordinary build runs them on their seeds; ./dev prove makes a build
# with IDEM_FUZZ_SECONDS, Clang and the sanitizers, in which each is a libFuzzer run.
set(IDEM_FUZZ_SECONDS "" CACHE STRING "Build the fuzzers with libFuzzer, and run each for this long")

file(GLOB targets CONFIGURE_DEPENDS targets/*.cpp)
idem_add_program(idem_fuzz SOURCES libfuzzer.cpp ${targets} LIBRARIES idem::http idem::json idem::redis)
target_include_directories(idem_fuzz PRIVATE .)

if(NOT IDEM_FUZZ_SECONDS)
  target_sources(idem_fuzz PRIVATE smoke.cpp)
  idem_add_command_test(fuzz_seeds COMMAND idem_fuzz)
  return()
endif()

target_compile_options(idem_fuzz PRIVATE -fsanitize=fuzzer -O1)
target_link_options(idem_fuzz PRIVATE -fsanitize=fuzzer)
math(EXPR timeout "${IDEM_FUZZ_SECONDS} + 120")
foreach(target IN LISTS targets)
  cmake_path(GET target STEM name)
  idem_add_command_test(fuzz_${name} TIMEOUT ${timeout}
    COMMAND idem_fuzz --${name} corpus/${name} -max_total_time=${IDEM_FUZZ_SECONDS} -timeout=30 -max_len=2048
            -artifact_prefix=${name}- -print_final_stats=1 -print_funcs=0 -verbosity=0)
endforeach()
