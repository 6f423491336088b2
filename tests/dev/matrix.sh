# Tests other compilers, Windows, aarch64 and vcpkg. `matrix <leg> <cmake argument>...` runs one. Needs micromamba.
need test clang matrix

legs=(gcc clang newest windows aarch64 vcpkg)

# all_tests <further target>...
all_tests() {
  compile tested "$@"
  check -LE 'prove|tooling'
}

portable_tests() {
  compile label_portable
  check -L portable
}

# configure_cross <name> <target> <cmake argument>...
# Debian's cross compilers are older than GCC 16, so clang compiles against their libraries.
configure_cross() {
  configure "$1" --toolchain "$PWD/tests/dev/cross.cmake" -DCMAKE_CXX_COMPILER=clang++-22 \
    -DCMAKE_CXX_COMPILER_TARGET="$2" -DCMAKE_CXX_FLAGS=-O1 -DCMAKE_EXE_LINKER_FLAGS='-static -pthread' "${@:3}"
}

leg_gcc() {
  configure gcc -DIDEM_SANITIZE=address,undefined "$@"
  all_tests
}

leg_clang() {
  configure_clang clang "$@"
  all_tests idem_headers
}

leg_newest() {
  need_conda newest gxx_linux-64 fmt=12 catch2=3 xxhash nlohmann_json openssl libsqlite libpq \
    mariadb-connector-c libhiredis libboost-devel cpp-httplib zstd
  configure newest -DCMAKE_CXX_COMPILER="$conda/bin/x86_64-conda-linux-gnu-g++" -DCMAKE_PREFIX_PATH="$conda" "$@"
  all_tests idem_headers
}

leg_windows() {
  configure_cross windows x86_64-w64-mingw32 -DCMAKE_SYSTEM_NAME=Windows -DCMAKE_CROSSCOMPILING_EMULATOR=wine "$@"
  # Without the overrides, Wine offers to download .NET and a browser engine.
  export WINEPREFIX=$build/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml='
  wine wineboot --init
  portable_tests
}

leg_aarch64() {
  configure_cross aarch64 aarch64-linux-gnu -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64 "$@"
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
