# Tests other compilers, Windows, aarch64 and vcpkg. `matrix <leg> <cmake argument>...` runs one. Needs micromamba.
need test matrix

legs=(gcc clang newest newest23 windows aarch64 vcpkg)

# all_tests <further target>...
all_tests() {
  compile tested "$@"
  check -LE 'prove|tooling'
}

portable_tests() {
  compile label_portable
  check -L portable
}

configure_newest() {
  need_conda newest gxx_linux-64 fmt=12 catch2=3 xxhash nlohmann_json openssl libsqlite libpq \
    mariadb-connector-c libhiredis libboost-devel cpp-httplib zstd
  configure "$@" -DCMAKE_CXX_COMPILER="$conda/bin/x86_64-conda-linux-gnu-g++" -DCMAKE_PREFIX_PATH="$conda"
}

configure_cross() { configure "$@" --toolchain "$PWD/tests/dev/cross.cmake" -DCMAKE_EXE_LINKER_FLAGS=-static; }

leg_gcc() {
  configure test "$@"
  all_tests
}

leg_clang() {
  configure clang -DCMAKE_CXX_COMPILER=clang++-22 "$@"
  all_tests idem_headers
}

leg_newest() {
  configure_newest newest -DCMAKE_CXX_STANDARD=20 "$@"
  all_tests idem_headers
}

leg_newest23() {
  configure_newest newest23 -DCMAKE_CXX_STANDARD=23 "$@"
  all_tests
}

leg_windows() {
  configure_cross windows -DCMAKE_SYSTEM_NAME=Windows -DCMAKE_CXX_COMPILER=x86_64-w64-mingw32-g++-posix \
    -DCMAKE_CXX_FLAGS='-O1 -Wa,-mbig-obj' -DCMAKE_CROSSCOMPILING_EMULATOR=wine "$@"
  # Without the overrides, Wine offers to download .NET and a browser engine.
  export WINEPREFIX=$build/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml='
  wine wineboot --init
  portable_tests
}

leg_aarch64() {
  configure_cross aarch64 -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
    -DCMAKE_CXX_FLAGS=-O1 -DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64 "$@"
  portable_tests
}

leg_vcpkg() {
  need_conda vcpkg --no-deps vcpkg=2023.04.15 vcpkg-tool=2023.03.14
  ln -sf "$conda/bin/vcpkg" "$conda/share/vcpkg/vcpkg" # or its toolchain file tries to download one
  VCPKG_ROOT=$conda/share/vcpkg bash tests/packaging/routes.sh vcpkg
}

if (($#)); then
  [[ " ${legs[*]} " == *" $1 "* ]] || fail "there is no leg '$1'. There are: ${legs[*]}"
  "leg_$1" "${@:2}"
  exit
fi

failed=()
for leg in "${legs[@]}"; do
  echo "== $leg"
  ./dev matrix "$leg" || failed+=("$leg")
done
((${#failed[@]} == 0)) || fail "these legs failed: ${failed[*]}"
echo "Every leg passed: ${legs[*]}"
