include(FetchContent)

# Downloads fmt and xxHash if neither the application nor the system has them.
function(idem_fetch_missing_core_dependencies)
  _idem_find(fmt)
  if(NOT target)
    message(STATUS "idem: fmt (${debian}) is not installed, so it is fetched")
    set(FMT_INSTALL OFF)
    set(FMT_MODULE OFF)
    set(CMAKE_POSITION_INDEPENDENT_CODE ON) # The application may be a shared library.
    FetchContent_Declare(fmt GIT_REPOSITORY https://github.com/fmtlib/fmt.git
                         GIT_TAG 1be298e1bd68957e4cd352e1f676f00e07dcfb57 # 12.2.0
                         SYSTEM)
    FetchContent_MakeAvailable(fmt)
  endif()

  _idem_find(xxhash)
  if(NOT target)
    message(STATUS "idem: xxHash (${debian}) is not installed, so it is fetched")
    FetchContent_Declare(xxhash GIT_REPOSITORY https://github.com/Cyan4973/xxHash.git
                         GIT_TAG e626a72bc2321cd320e953a0ccf1584cad60f363) # 0.8.3
    FetchContent_MakeAvailable(xxhash)
    set(IDEM_XXHASH_INCLUDE_DIR "${xxhash_SOURCE_DIR}" PARENT_SCOPE)
  endif()
endfunction()
