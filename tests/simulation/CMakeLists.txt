if(CMAKE_CROSSCOMPILING) # builds only the portable tests
  return()
endif()

find_package(Boost CONFIG REQUIRED COMPONENTS context)
find_package(Python3 3.11 REQUIRED)

idem_add_program(idem_simulate SOURCES simulate.cpp LIBRARIES Boost::context)
target_include_directories(idem_simulate PRIVATE .)
if(NOT IDEM_SANITIZE AND NOT CMAKE_BUILD_TYPE)
  target_compile_options(idem_simulate PRIVATE -O1) # five times the histories a second
endif()
idem_add_command_test(simulation COMMAND idem_simulate 10000)

# The planted bugs are built with everything else, so that one which no longer fits the headers stops the build.
set(planted "${CMAKE_CURRENT_BINARY_DIR}/planted")
file(GLOB_RECURSE headers CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/include/*.hpp")
add_custom_command(
  OUTPUT "${planted}/bugs.inc"
  COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/planted/plant.py" "${PROJECT_SOURCE_DIR}/include" "${planted}"
  DEPENDS planted/plant.py planted/bugs.toml ${headers})
idem_add_program(idem_catch_bugs SOURCES planted/catch_bugs.cpp "${planted}/bugs.inc" LIBRARIES Boost::context)
target_include_directories(idem_catch_bugs BEFORE PRIVATE "${planted}" .)
set_target_properties(idem_catch_bugs PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
idem_add_command_test(planted_bugs COMMAND idem_catch_bugs LABELS tooling)
