idem_add_command_test(bench_report LABELS tooling COMMAND python3 -B "${CMAKE_CURRENT_SOURCE_DIR}/test_report.py")
