find_package(benchmark REQUIRED)
find_library(SONDE_LIBUNWIND unwind REQUIRED)

add_executable(bench_unwind unwind.cpp)
target_link_libraries(bench_unwind PRIVATE sonde_tracking benchmark::benchmark_main ${SONDE_LIBUNWIND})

add_executable(bench_perf perf.cpp)
target_link_libraries(bench_perf PRIVATE sonde::perf benchmark::benchmark_main)

add_executable(make_journal make_journal.cpp)
target_link_libraries(make_journal PRIVATE sonde_profile sonde_tracking)

add_custom_target(benchmarks DEPENDS sonde bench_perf bench_unwind make_journal)
