# Runs a million simulated histories, the planted bugs, the real faults and the fuzzers. `prove <part>...` runs some.
#
# The parts are histories, bugs, faults and fuzz. IDEM_HISTORIES, IDEM_FIRST_SEED and IDEM_FUZZ_SECONDS (for each
# target) make a run longer, shorter or different.
need test clang prove

totals=()
failed=()
mkdir -p "$builds"
log=$builds/prove.log

# run <part> <command>...: keeps the output in $log. A failure does not stop the other parts.
run() { "${@:2}" 2>&1 | tee "$log" || failed+=("$1"); }

# passed: "<n> of <m>" for the tests of the last ctest run.
passed() { awk '/% tests passed/ { print $NF - (/failed/ ? $4 : 0), "of", $NF }' "$log"; }

prove_histories() {
  configure test
  compile idem_simulate
  run histories "$build/tests/simulation/idem_simulate" "${IDEM_HISTORIES:-1000000}" "${IDEM_FIRST_SEED:-1}" "$jobs"
  totals+=("$(awk 'END { print $1, "histories,", $(NF - 3), "broke a promise" }' "$log")")
}

prove_bugs() {
  configure test
  compile idem_catch_bugs
  run bugs "$build/tests/simulation/idem_catch_bugs"
  totals+=("$(tail -n 1 "$log")")
}

prove_faults() {
  configure test
  compile label_prove
  run faults check -L '^prove$' --verbose
  totals+=("$(passed) suites on real servers passed ($(grep -o 'real faults:.*' "$log" | tail -n 1 || true))")
}

prove_fuzz() {
  configure_clang fuzz -DIDEM_ONLY=tests/fuzz -DIDEM_SANITIZE=address,undefined \
    "-DIDEM_FUZZ_SECONDS=${IDEM_FUZZ_SECONDS:-15}"
  compile idem_fuzz
  run fuzz check -R '^fuzz_'
  local inputs
  inputs=$(awk '/number_of_executed_units/ { sum += $2 } END { print sum + 0 }' "$build/Testing/Temporary/LastTest.log")
  totals+=("$(passed) fuzzers found nothing in $inputs inputs")
}

(($#)) || set -- histories bugs faults fuzz
for part; do
  declare -F "prove_$part" >/dev/null || fail "prove takes histories, bugs, faults or fuzz, not '$part'"
done
for part; do "prove_$part"; done

verdict=PASSED
((${#failed[@]} == 0)) || verdict="FAILED (${failed[*]})"
printf -v line '%s; ' "${totals[@]}"
echo "$verdict: $line$SECONDS s"
((${#failed[@]} == 0))
