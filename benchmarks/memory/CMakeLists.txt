idem_add_program(bench_maps SOURCES maps.cpp)
