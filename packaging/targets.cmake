# Defines idem::idem and the opt-in targets. A source build and the installed package both run this file,
# so they cannot disagree. A dependency is looked for only if the application links a target that needs it.
cmake_policy(VERSION 4.4)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "idem needs GCC 16 or later, but ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}")
endif()

# Sets `needs` to the dependencies of idem::<component>, and `components` to every component's name.
function(_idem_component component)
  set(table
      "idem         fmt xxhash threads"
      "json         json"
      "content_key  crypto"
      "sqlite       sqlite"
      "postgres     libpq"
      "mysql        mariadb"
      "redis        hiredis ssl"
      "http         json"
      "httplib      json httplib"
      "beast        json boost"
      "asio         boost")
  _idem_row("${table}" ${component} needs)
  list(TRANSFORM table REPLACE " .*" "")
  set(needs ${needs} PARENT_SCOPE)
  set(components ${table} PARENT_SCOPE)
endfunction()

# Sets `target` to the dependency's CMake target, or to nothing, and `debian` to its Debian package.
# A target that the application already has comes first.
function(_idem_find dependency)
  set(table
      # name   CMake package          its target                        pkg-config   Debian package
      "fmt     fmt                    fmt::fmt                          -            libfmt-dev"
      "xxhash  xxHash                 xxHash::xxhash                    -            libxxhash-dev"
      "threads Threads                Threads::Threads                  -            libc6-dev"
      "json    nlohmann_json          nlohmann_json::nlohmann_json      -            nlohmann-json3-dev"
      "crypto  OpenSSL                OpenSSL::Crypto                   -            libssl-dev"
      "ssl     OpenSSL                OpenSSL::SSL                      -            libssl-dev"
      "sqlite  SQLite3                SQLite3::SQLite3                  -            libsqlite3-dev"
      "libpq   PostgreSQL             PostgreSQL::PostgreSQL            libpq        libpq-dev"
      "mariadb unofficial-libmariadb  unofficial::libmariadb            libmariadb   libmariadb-dev"
      "hiredis hiredis                hiredis::hiredis                  hiredis      libhiredis-dev"
      "boost   Boost                  Boost::headers                    -            libboost1.81-dev"
      "httplib httplib                httplib::httplib                  cpp-httplib  libcpp-httplib-dev")
  _idem_row("${table}" ${dependency} row)
  list(POP_FRONT row package target module debian)
  set(debian ${debian} PARENT_SCOPE)

  set(oldest_fmt 9)
  if(NOT TARGET ${target})
    find_package(${package} ${oldest_${dependency}} QUIET)
  endif()
  if(NOT TARGET ${target} AND NOT module STREQUAL "-")
    find_package(PkgConfig QUIET)
    if(PKG_CONFIG_FOUND)
      pkg_check_modules(idem_${dependency} QUIET IMPORTED_TARGET ${module})
    endif()
    set(target PkgConfig::idem_${dependency})
  endif()
  # Only xxHash's header is used, and most systems ship it without a CMake package.
  if(NOT TARGET ${target} AND dependency STREQUAL "xxhash")
    find_path(IDEM_XXHASH_INCLUDE_DIR xxhash.h)
    set(target idem::xxhash_header)
    if(IDEM_XXHASH_INCLUDE_DIR AND NOT TARGET ${target})
      add_library(${target} INTERFACE IMPORTED)
      target_include_directories(${target} INTERFACE "${IDEM_XXHASH_INCLUDE_DIR}")
    endif()
  endif()
  if(NOT TARGET ${target})
    set(target "")
  endif()
  set(target "${target}" PARENT_SCOPE)
endfunction()

function(_idem_row table name out)
  list(FILTER table INCLUDE REGEX "^${name} ")
  separate_arguments(cells UNIX_COMMAND "${table}")
  list(POP_FRONT cells)
  set(${out} ${cells} PARENT_SCOPE)
endfunction()

# Makes linking `target` an error. CMake reports the name of a target that does not exist, so the name
# carries the reason.
function(_idem_make_unusable target reason)
  string(REGEX REPLACE "[^A-Za-z0-9_.+-]+" "-" reason "${reason}")
  set_property(TARGET ${target} PROPERTY INTERFACE_LINK_LIBRARIES "unusable::${reason}")
endfunction()

# Declares every target. Further arguments go to add_library.
function(idem_add_targets include_dir)
  _idem_component(idem)
  foreach(component IN LISTS components)
    add_library(idem::${component} INTERFACE IMPORTED ${ARGN})
    _idem_make_unusable(idem::${component} "call idem_require with ${component} first")
  endforeach()
  target_include_directories(idem::idem INTERFACE "${include_dir}")
  target_compile_features(idem::idem INTERFACE cxx_std_20)
endfunction()

# Links idem::<component> to its dependencies. Sets `problem` to why that failed, or to nothing.
function(idem_resolve component)
  _idem_component(${component})
  if(NOT component IN_LIST components)
    list(JOIN components ", " known)
    set(problem "idem has no component '${component}'. It has: ${known}" PARENT_SCOPE)
    return()
  endif()
  set(links "")
  if(NOT component STREQUAL "idem")
    set(links idem::idem)
  endif()
  foreach(dependency IN LISTS needs)
    _idem_find(${dependency})
    if(NOT target)
      set(problem "idem::${component} needs ${dependency}: install ${debian} or its equivalent")
      _idem_make_unusable(idem::${component} "${problem}")
      set(problem "${problem}" PARENT_SCOPE)
      return()
    endif()
    list(APPEND links ${target})
  endforeach()
  set_property(TARGET idem::${component} PROPERTY INTERFACE_LINK_LIBRARIES "")
  target_link_libraries(idem::${component} INTERFACE ${links}) # remembers the directory that found them
  set(problem "" PARENT_SCOPE)
endfunction()

function(idem_require)
  foreach(component IN LISTS ARGN)
    idem_resolve(${component})
    if(problem)
      message(FATAL_ERROR "${problem}")
    endif()
  endforeach()
endfunction()

# Sets `linked` to everything that the targets in and under `directory` link.
function(_idem_links_under directory)
  get_directory_property(targets DIRECTORY "${directory}" BUILDSYSTEM_TARGETS)
  get_directory_property(children DIRECTORY "${directory}" SUBDIRECTORIES)
  foreach(target IN LISTS targets)
    get_property(own TARGET ${target} PROPERTY LINK_LIBRARIES)
    get_property(passed_on TARGET ${target} PROPERTY INTERFACE_LINK_LIBRARIES)
    list(APPEND linked ${own} ${passed_on})
  endforeach()
  foreach(child IN LISTS children)
    _idem_links_under("${child}")
  endforeach()
  set(linked "${linked}" PARENT_SCOPE)
endfunction()

# Resolves the opt-in targets that the application links. Meant to be deferred to the end of a directory,
# by when the application has also found or added its own copies of the dependencies.
function(idem_require_linked)
  set(linked "")
  _idem_links_under("${CMAKE_CURRENT_SOURCE_DIR}")
  _idem_component(idem)
  list(REMOVE_ITEM components idem)
  foreach(component IN LISTS components)
    if("${linked};" MATCHES "idem::${component}[;>]")
      idem_require(${component})
    endif()
  endforeach()
endfunction()
