cmake_minimum_required(VERSION 4.4)
project(idem VERSION 0.1.0 DESCRIPTION "Makes a repeated operation take effect once" LANGUAGES CXX)

option(IDEM_INSTALL "Add idem's install rules" ${PROJECT_IS_TOP_LEVEL})

if(IDEM_INSTALL)
  include(packaging/install.cmake)
endif()

if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests, examples and benchmarks" ON)
  if(NOT BUILD_TESTING)
    return() # Installing headers needs no dependencies.
  endif()
endif()

include(packaging/targets.cmake)
include(packaging/fetch.cmake)
idem_fetch_missing_core_dependencies()
idem_add_targets("${PROJECT_SOURCE_DIR}/include" GLOBAL)
idem_require(idem)

if(PROJECT_IS_TOP_LEVEL)
  include(tests/dev/develop.cmake)
else()
  cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL idem_require_linked)
endif()
