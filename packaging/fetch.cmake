include(FetchContent)

# Downloads fmt and xxHash if neither the application nor the system has them.
function(idem_fetch_missing_core_dependencies)
  _idem_find(fmt)
  if(NOT target)
    message(STATUS "idem: fmt (${debian}) is not installed, so it is fetched")
    set(FMT_INSTALL OFF)
    set(CMAKE_POSITION_INDEPENDENT_CODE ON) # The application may be a shared library.
    FetchContent_Declare(fmt GIT_REPOSITORY https://github.com/fmtlib/fmt.git
                         GIT_TAG 40626af88bd7df9a5fb80be7b25ac85b122d6c21) # 11.2.0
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
