# Times idem beside its peers: bench [--quick] [--write] [<part>... | report]. Needs micromamba.
all_parts=(memory policies redis postgres mariadb mysql sqlite http compile scale)
effort=full
parts=()
report_options=()
for word in "$@"; do
  case $word in
    --quick) effort=quick ;;
    --write) report_options=(--write docs/benchmarks.md) ;;
    report) all_parts=() ;;
    *) parts+=("$word") ;;
  esac
done
for part in "${parts[@]}"; do
  [[ " ${all_parts[*]} " == *" $part "* ]] ||
    fail "bench takes either report or parts (${all_parts[*]:-see docs/benchmarks.md}), not '$part'"
done
[[ $effort == full || ${#report_options[@]} == 0 ]] || fail "the figures of a quick run are not fit to write"
samples=$builds/bench-samples/$effort
# A run of some parts shows only those; the page is always written from every part's latest samples.
((${#report_options[@]})) || report_options=("${parts[@]}")
((${#parts[@]})) || parts=("${all_parts[@]}")

# Everything is built and installed before anything is timed.
prepare() {
  need test bench
  need_conda boost libboost-headers=1.91
  configure bench -DIDEM_ONLY=benchmarks -DCMAKE_CXX_FLAGS='-O2 -DNDEBUG' -DIDEM_BENCH_PEERS=ON \
    "-DIDEM_BENCH_BOOST=$conda/include"
  compiler=$(sed -n 's/^CMAKE_CXX_COMPILER:[A-Z]*=//p' "$build/CMakeCache.txt")
  local part programs=()
  for part in "${parts[@]}"; do
    case $part in
      memory) programs+=(bench_maps) ;;
      http) programs+=(bench_http) ;;
      compile) ;;
      *) programs+=(bench_stores) ;;
    esac
    if [[ $part == redis ]]; then install_npm_peers; fi
    if [[ $part == mysql ]]; then need_conda mysql mysql-server=9 mysql-client=9; fi
  done
  if ((${#programs[@]})); then compile "${programs[@]}"; fi
}

install_npm_peers() {
  mkdir -p "$build/npm"
  cp benchmarks/stores/npm/{package.json,package-lock.json,peers.mjs} "$build/npm"
  (cd "$build/npm" && npm ci --loglevel=error --engine-strict --prefer-offline --ignore-scripts --no-audit --no-fund)
}

measure() {
  local built=$build/benchmarks
  echo "# $("$compiler" --version | sed -n 1p)"
  case $1 in
    memory)
      if [[ $effort == quick ]]; then
        "$built/memory/bench_maps" 10000 1
      else
        "$built/memory/bench_maps" 10000 15
        "$built/memory/bench_maps" 2000000 3
      fi
      ;;
    redis)
      echo "# Node.js $(node --version)"
      "$built/stores/bench_stores" $effort redis "$build/npm"
      ;;
    mysql) IDEM_SERVER_PATH=$builds/conda/mysql/bin "$built/stores/bench_stores" $effort mysql ;;
    http) "$built/http/bench_http" $effort benchmarks/http/fresh_keys.lua ;;
    compile) python3 benchmarks/compile/measure.py $effort "$compiler" ;;
    *) "$built/stores/bench_stores" $effort "$1" ;;
  esac
}

if ((${#parts[@]})); then
  prepare
  mkdir -p "$samples"
  # The databases need a real disk, and /tmp may be in memory. Their servers may run as another user.
  scratch=$(mktemp -d "${TMPDIR:-/var/tmp}/idem-bench-XXXXXX")
  trap 'rm -rf "$scratch"' EXIT
  chmod 1777 "$scratch"
  for part in "${parts[@]}"; do
    started=$SECONDS
    echo "Timing $part"
    TMPDIR=$scratch measure "$part" >"$samples/$part.unfinished"
    mv "$samples/$part".{unfinished,tsv}
    echo "Timing $part took $((SECONDS - started)) s"
  done
fi
python3 benchmarks/report.py "$samples" "${report_options[@]}"
