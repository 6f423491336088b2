# Toolchain file for ./dev matrix. The portable tests need only headers, so a cross build borrows this
# machine's, through a folder that holds nothing else of /usr/include.
set(borrowed "${CMAKE_BINARY_DIR}/borrowed")
file(MAKE_DIRECTORY "${borrowed}/include")
foreach(name catch2 fmt nlohmann xxhash.h)
  file(CREATE_LINK /usr/include/${name} "${borrowed}/include/${name}" SYMBOLIC)
endforeach()

set(CMAKE_FIND_ROOT_PATH "${borrowed}")
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(ENV{PKG_CONFIG_LIBDIR} "${borrowed}")

foreach(target Catch2::Catch2 fmt::fmt nlohmann_json::nlohmann_json xxHash::xxhash)
  if(NOT TARGET ${target})
    add_library(${target} INTERFACE IMPORTED)
    set_target_properties(${target} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${borrowed}/include"
                                               INTERFACE_COMPILE_DEFINITIONS FMT_HEADER_ONLY)
  endif()
endforeach()
