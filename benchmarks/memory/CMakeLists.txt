option(IDEM_BENCH_PEERS "Time MemoryStore against Boost, TBB and libcuckoo too" OFF)

idem_add_program(bench_maps SOURCES maps.cpp)
# In every build, since some of the warnings that users would get come only from the optimiser.
target_compile_options(bench_maps PRIVATE -O2)

if(IDEM_BENCH_PEERS)
  find_package(TBB REQUIRED)
  # concurrent_flat_map needs a newer Boost than the other programs get.
  find_path(IDEM_BENCH_BOOST boost/unordered/concurrent_flat_map.hpp REQUIRED)
  target_include_directories(bench_maps SYSTEM PRIVATE "${IDEM_BENCH_BOOST}")
  target_compile_definitions(bench_maps PRIVATE IDEM_BENCH_PEERS)
  target_link_libraries(bench_maps PRIVATE TBB::tbb)
endif()
