#!/usr/bin/env bash
# routes.sh <route>: gets idem by one route into a consumer project outside the checkout, and runs that.
set -euo pipefail
project=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -r "$project/tests/packaging/consumer" "$scratch"
cd "$scratch"

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# Searches see nothing outside the scratch folder, as on a machine with no libraries installed.
bare_machine=(-DCMAKE_FIND_ROOT_PATH="$scratch" -DCMAKE_FIND_ROOT_PATH_MODE_{INCLUDE,PACKAGE}"=ONLY")

configure() { cmake -S consumer -B build -G Ninja -DCMAKE_EXPORT_COMPILE_COMMANDS=ON "$@"; }

run_app() {
  local said
  said=$("$1")
  [[ $said == "executed, replayed, charged 1" ]] || fail "the application said: $said"
}

build_and_run() {
  cmake --build build
  run_app build/app
}

# refused <message> <cmake argument>...
refused() {
  local message=$1 said
  shift
  rm -rf build
  if said=$(configure "$@" 2>&1); then fail "configuring with $* succeeded"; fi
  [[ $(tr -s ' \n' ' ' <<<"$said") == *"$message"* ]] || fail "'$message' is not in: $said"
}

nothing_unasked() {
  [[ $(grep -c '"file":' build/compile_commands.json) == 2 ]] || fail "more than the application is compiled"
  ! grep -E ' -(W|fsanitize)' build/compile_commands.json || fail "flags reached the application"
  ! grep -iE 'openssl|boost|sqlite|postgres|mariadb|hiredis|nlohmann|httplib|catch2|BUILD_TESTING' \
    build/CMakeCache.txt || fail "something was looked for that the application did not ask for"
  cmake --install build --prefix unasked
  [[ ! -e unasked ]] || fail "installing the application installed idem"
  [[ $(ctest --test-dir build -N) == *"Total Tests: 0"* ]] || fail "the application got idem's tests"
}

# Sets $from_git to the argument that fetches a repository of the working tree, uncommitted changes included.
make_repository() {
  mkdir repository
  cp -r "$project"/{CMakeLists.txt,LICENSE,include,packaging,examples,tests} repository
  git -C repository init -q -b main
  git -C repository add .
  git -C repository -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false commit -qm idem
  from_git=-DIDEM_GIT_URL=file://$scratch/repository
}

# Source trees in the shape of fmt's and xxHash's, made from the installed headers.
make_dependency_sources() {
  mkdir fmt xxhash
  cp -r "$(dirname "$(installed_header fmt/format.h)")" fmt
  cp "$(installed_header xxhash.h)" xxhash
  cat >fmt/CMakeLists.txt <<'END'
add_library(fmt INTERFACE)
add_library(fmt::fmt ALIAS fmt)
target_include_directories(fmt SYSTEM INTERFACE .)
target_compile_definitions(fmt INTERFACE FMT_HEADER_ONLY)
END
}

installed_header() { "${CXX:-g++}" -std=c++20 -M -x c++ - <<<"#include <$1>" | grep -om 1 "[^ ]*/$1"; }

prepare_package() { cmake -S "$project" -B package -G Ninja -DBUILD_TESTING=OFF --no-warn-unused-cli "${bare_machine[@]}"; }

install_and_move() {
  prepare_package
  cmake --install package --prefix "$scratch/installed" >/dev/null
  mv installed "moved here"
  from_install="-DCMAKE_PREFIX_PATH=$scratch/moved here"
}

route_include() {
  "${CXX:-g++}" -std=c++20 -I"$project/include" consumer/*.cpp -lfmt -o app
  run_app ./app
  "${CXX:-g++}" -std=c++20 -I"$project/include" -M consumer/main.cpp >headers
  ! grep -E '/(openssl|boost|nlohmann|hiredis|mariadb|postgresql)/|(sqlite3|httplib)\.h' headers ||
    fail "<idem/idem.hpp> reaches an opt-in dependency"
}

route_fetch_content() {
  make_repository
  make_dependency_sources
  configure "$from_git" -DOWN_FMT="$scratch/fmt"
  build_and_run
  nothing_unasked
  ! grep fmt_DIR build/CMakeCache.txt || fail "idem looked for a fmt besides the application's"
}

route_fetch_content_with_store() {
  make_repository
  configure "$from_git" -DWANTED=sqlite
  build_and_run
}

route_fetched_dependencies() {
  make_repository
  make_dependency_sources
  configure "$from_git" "${bare_machine[@]}" \
    -DFETCHCONTENT_SOURCE_DIR_FMT="$scratch/fmt" -DFETCHCONTENT_SOURCE_DIR_XXHASH="$scratch/xxhash"
  configure # again, now with a cache
  build_and_run
  for dependency in fmt xxhash; do
    grep -q "$scratch/$dependency" build/compile_commands.json || fail "the fetched $dependency is not used"
  done
}

route_moved_install() {
  install_and_move
  ! grep -rF -e "$project/" -e "$scratch" "moved here/share" || fail "the package holds an absolute path"
  configure "$from_install"
  build_and_run
  nothing_unasked
}

route_archive() {
  prepare_package
  cmake --build package --target package
  tar xzf package/idem-*.tar.gz
  configure -DCMAKE_PREFIX_PATH="$(echo "$scratch"/idem-*)" -DWANTED=sqlite
  build_and_run
}

route_refusals() {
  install_and_move
  make_repository
  for from in "$from_install" "$from_git"; do
    refused "install libsqlite3-dev" "$from" -DWANTED=sqlite -DCMAKE_DISABLE_FIND_PACKAGE_SQLite3=ON
  done
  refused "install libsqlite3-dev" "$from_install" -DCOMPONENTS=sqlite -DCMAKE_DISABLE_FIND_PACKAGE_SQLite3=ON
  refused "idem has no component 'oracle'" "$from_install" -DCOMPONENTS=oracle
  refused "install libfmt-dev" "$from_install" "${bare_machine[@]}"
  local said as_gcc_15=(-U__clang__ -U__GNUC__ -D__GNUC__=15)
  refused "idem needs GCC 16" "$from_install" -DCMAKE_CXX_FLAGS="${as_gcc_15[*]}"
  if said=$("${CXX:-g++}" -std=c++20 "${as_gcc_15[@]}" -I"$project/include" -M consumer/main.cpp 2>&1); then
    fail "the headers accept GCC 15"
  fi
  [[ $said == *"idem needs GCC 16"* ]] || fail "the headers do not name the compiler that they need: $said"
}

# Needs VCPKG_ROOT. Empty ports stand in for idem's dependencies, so the system's copies are found and
# nothing is downloaded.
route_vcpkg() {
  python3 "$project/tests/packaging/vcpkg_consumer.py" "$project/packaging/vcpkg/idem" "$VCPKG_ROOT/ports" >features
  export VCPKG_DISABLE_METRICS=1 VCPKG_FORCE_SYSTEM_BINARIES=1 VCPKG_BINARY_SOURCES=clear
  export X_VCPKG_ASSET_SOURCES='clear;x-block-origin'
  configure -DCMAKE_TOOLCHAIN_FILE="$VCPKG_ROOT/scripts/buildsystems/vcpkg.cmake" -DWANTED="$(<features)" \
    -DVCPKG_OVERLAY_PORTS="$project/packaging/vcpkg;$scratch/stand-ins" -DVCPKG_INSTALL_OPTIONS=--no-downloads
  build_and_run
  grep -q '^idem_DIR.*vcpkg_installed' build/CMakeCache.txt || fail "idem did not come from vcpkg"
  ! grep 'post-build check problem' build/vcpkg-manifest-install.log || fail "vcpkg finds fault with the port"
}

"route_$1"
