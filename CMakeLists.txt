cmake_minimum_required(VERSION 3.22)
project(idem VERSION 0.1.0 DESCRIPTION "Makes a repeated operation take effect once" LANGUAGES CXX)

set(IDEM_COMPONENTS "" CACHE STRING "Opt-in targets to provide when embedded, such as sqlite;redis")
option(IDEM_INSTALL "Add idem's install rules" ${PROJECT_IS_TOP_LEVEL})
option(IDEM_DEVELOP "Build idem's tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})

include(packaging/targets.cmake)
include(packaging/fetch.cmake)

idem_fetch_missing_core_dependencies()
idem_add_targets("${PROJECT_SOURCE_DIR}/include" GLOBAL)
idem_require(idem ${IDEM_COMPONENTS})

if(IDEM_DEVELOP)
  include(tests/dev/develop.cmake)
endif()
