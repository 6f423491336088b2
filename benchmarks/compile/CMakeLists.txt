foreach(program IN ITEMS plain guarded)
  idem_add_program(bench_compile_${program} SOURCES ${program}.cpp)
endforeach()
