# An application that gets idem from IDEM_GIT_URL if that is set, and otherwise from find_package.
cmake_minimum_required(VERSION 4.4)
project(consumer LANGUAGES CXX)
enable_testing()

if(OWN_FMT)
  add_subdirectory("${OWN_FMT}" own_fmt)
endif()

if(IDEM_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(idem GIT_REPOSITORY "${IDEM_GIT_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(idem)
else()
  find_package(idem 0.1 REQUIRED)
  # A second call, as from another part of the application, may add components.
  find_package(idem 0.1 REQUIRED COMPONENTS ${COMPONENTS})
endif()

add_executable(app main.cpp pay.cpp)
list(TRANSFORM WANTED PREPEND idem::)
target_link_libraries(app PRIVATE idem::idem ${WANTED})
if(idem::sqlite IN_LIST WANTED)
  target_compile_definitions(app PRIVATE WITH_SQLITE)
endif()
