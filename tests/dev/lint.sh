# Checks format, layers, scripts and each header alone, and runs clang-tidy. `lint <folder>` only tidies that.
need test clang lint

sources() { find include examples tests benchmarks -name "$1" 2>/dev/null; }

# Each executable is one unity source, so the library's templates are analysed once for it.
tidy() {
  with_huge_pages run-clang-tidy-22 -quiet -j "$jobs" -p "$build" -config-file .clang-tidy \
    -extra-arg="$(gcc_library_option)"
}

if (($#)); then
  configure tidy "-DIDEM_ONLY=${1%/}"
  tidy
  exit
fi

sources '*.[ch]pp' | xargs clang-format-22 --dry-run -Werror
python3 tests/dev/check_layers.py
# The commands in tests/dev read variables that ./dev sets, and the other way round.
sources '*.sh' | xargs shellcheck --shell=bash --exclude=SC2034,SC2154 dev .ci/run
sources '*.py' | xargs -n 1 mypy --disallow-untyped-defs --ignore-missing-imports --no-error-summary \
  --cache-dir "$builds/mypy"
configure lint
compile idem_headers
tidy
