# Builds the tests, examples and benchmarks. Every folder of theirs with a CMakeLists.txt is picked up,
# and describes itself with the three idem_add_* functions below.

set(IDEM_ONLY "" CACHE STRING "Configure only these folders, such as tests/core;examples/demo")
set(IDEM_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined or thread")

enable_testing()
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set_property(TARGET idem::idem PROPERTY SYSTEM OFF) # or warnings in idem's own headers would be hidden

find_program(CMAKE_CXX_COMPILER_LAUNCHER ccache)
if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "")
endif()
include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold IDEM_HAS_MOLD)
if(IDEM_HAS_MOLD)
  set(CMAKE_LINKER_TYPE MOLD)
endif()
if(IDEM_SANITIZE)
  add_compile_options(-fsanitize=${IDEM_SANITIZE} -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=${IDEM_SANITIZE})
endif()
if(NOT MSVC)
  # Leaving options out of a designated initializer is how idem is meant to be called.
  add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror -Wno-missing-field-initializers)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options(-Wno-subobject-linkage) # said of unnamed namespaces in the sources of a unity build
  add_compile_options(-Wno-error=maybe-uninitialized) # said of an empty std::optional, when optimizing
  add_compile_options(-Wno-mismatched-new-delete) # said of Boost.Asio's coroutine frames, when optimizing
  add_compile_options(--param=ggc-min-heapsize=1000000) # spends a gigabyte to compile a tenth faster
elseif(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  add_compile_options(-Wno-c2y-extensions) # said of __COUNTER__ in Catch2's macros
endif()

# A missing dependency is an error only for a folder that links it.
_idem_component(idem)
foreach(component IN LISTS components)
  idem_resolve(${component})
  if(NOT problem)
    list(APPEND usable_components idem::${component})
  elseif(CMAKE_CROSSCOMPILING) # builds only the portable tests
    set_property(TARGET idem::${component} PROPERTY INTERFACE_LINK_LIBRARIES "")
  endif()
endforeach()

# idem_add_program(<name> SOURCES <file>... [LIBRARIES <target>...])
# An executable with its own main.
function(idem_add_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE idem::idem ${arg_LIBRARIES})
endfunction()

# idem_add_command_test(<name> COMMAND <target or program> <argument>... [LABELS <label>...] [TIMEOUT <s>])
# A test that passes if the command does. Labels:
#   prove     slow, with many processes: run by ./dev prove, not by ./dev test
#   threads   also run under ThreadSanitizer
#   tooling   runs the compiler or a script, so the sanitizer builds leave it out
#   portable  needs neither POSIX nor an opt-in dependency: also run on Windows and aarch64
#   servers   starts MySQL or Redis: run again on their newest releases by ./dev servers
# The target label_<label> builds what the tests with that label run. For the sanitizer builds, `tested` and
# `tested_threads` do the same but leave out prove and tooling.
function(idem_add_command_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "TIMEOUT" "COMMAND;LABELS")
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT 600)
  endif()
  add_test(NAME ${name} COMMAND ${arg_COMMAND})
  set_tests_properties(${name} PROPERTIES LABELS "${arg_LABELS}" TIMEOUT ${arg_TIMEOUT})
  list(GET arg_COMMAND 0 program)
  list(TRANSFORM arg_LABELS PREPEND label_ OUTPUT_VARIABLE groups)
  if(NOT arg_LABELS MATCHES "prove|tooling")
    list(APPEND groups tested)
    if(threads IN_LIST arg_LABELS)
      list(APPEND groups tested_threads)
    endif()
  endif()
  # Programs may also be arguments, as $<TARGET_FILE:name>.
  string(REGEX MATCHALL "TARGET_FILE:[^>]+" programs "${arg_COMMAND}")
  list(TRANSFORM programs REPLACE "TARGET_FILE:" "")
  if(TARGET ${program})
    list(APPEND programs ${program})
  endif()
  foreach(group IN LISTS groups)
    if(NOT TARGET ${group})
      add_custom_target(${group})
    endif()
    if(programs)
      add_dependencies(${group} ${programs})
    endif()
  endforeach()
endfunction()

# idem_add_test(<name> SOURCES <file>... [LIBRARIES <target>...] [LABELS <label>...] [TIMEOUT <s>])
# A Catch2 executable, run as one test so that it starts its servers once.
function(idem_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "TIMEOUT" "SOURCES;LIBRARIES;LABELS")
  idem_add_program(${name} SOURCES ${arg_SOURCES} LIBRARIES idem_catch ${arg_LIBRARIES})
  idem_add_command_test(${name} COMMAND ${name} LABELS ${arg_LABELS} TIMEOUT ${arg_TIMEOUT})
endfunction()

# idem_headers: each public header compiled alone, as C++20, which is all that idem asks of an application.
function(_idem_add_header_check)
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/include" include/*.hpp)
  # These folders hold the parts of the header of the same name, and nobody else includes them.
  list(FILTER headers EXCLUDE REGEX "^idem/(asio|consumer|stores/[a-z]+|testing/conformance)/")
  add_library(idem_headers OBJECT EXCLUDE_FROM_ALL)
  set_target_properties(idem_headers PROPERTIES CXX_STANDARD 20 UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
  foreach(header IN LISTS headers)
    file(CONFIGURE OUTPUT alone/${header}.cpp CONTENT "#include <${header}>\n")
    target_sources(idem_headers PRIVATE "${PROJECT_BINARY_DIR}/alone/${header}.cpp")
  endforeach()
  target_link_libraries(idem_headers PRIVATE ${usable_components})
endfunction()
_idem_add_header_check()

function(_idem_add_folders)
  file(GLOB lists CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}"
       tests/*/CMakeLists.txt tests/stores/*/CMakeLists.txt examples/*/CMakeLists.txt
       benchmarks/CMakeLists.txt benchmarks/*/CMakeLists.txt)
  list(JOIN IDEM_ONLY "|" wanted)
  foreach(list IN LISTS lists)
    if(NOT IDEM_ONLY OR list MATCHES "^(tests/support|${wanted})/")
      cmake_path(GET list PARENT_PATH folder)
      add_subdirectory(${folder})
    endif()
  endforeach()
endfunction()
_idem_add_folders()
