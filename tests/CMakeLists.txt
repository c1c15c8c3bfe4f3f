find_package(GTest REQUIRED CONFIG)
find_package(rapidcheck REQUIRED CONFIG)
# The unwind tables are compared with what libdw reads.
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw libelf)
# The system's, which is the one that has Debian's pytest.
find_program(SONDE_PYTHON python3 HINTS /usr/bin REQUIRED)

file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE
    sonde_app_record sonde_app_stat sonde_app_top_pages sonde_lib_core sonde_formats_diff
    sonde_runtimes_ruby sonde_runtimes_python
    GTest::gmock GTest::gtest_main rapidcheck PkgConfig::LIBDW
    ${SONDE_ZSTD} ${CMAKE_DL_LIBS})
# The names of sonde::perf would clash with the others.
file(GLOB perf_sources unit/perf/*.cpp)
set_source_files_properties(${unit_sources} PROPERTIES UNITY_GROUP core)
set_source_files_properties(${perf_sources} PROPERTIES UNITY_GROUP perf)
file(GLOB session_sources unit/session/*.cpp)
set_source_files_properties(${session_sources} PROPERTIES UNITY_GROUP session)
set_source_files_properties(unit/top_test.cpp PROPERTIES UNITY_GROUP top)
set_target_properties(unit_tests PROPERTIES UNITY_BUILD_MODE GROUP)
target_compile_options(unit_tests PRIVATE -O0)
target_include_directories(unit_tests PRIVATE unit)
target_compile_definitions(unit_tests PRIVATE SONDE_SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/samples")
target_precompile_headers(unit_tests PRIVATE
    <gmock/gmock.h> <rapidcheck.h> <boost/unordered/unordered_flat_map.hpp>
    <boost/unordered/unordered_flat_set.hpp>)
include(GoogleTest)
# Those would take minutes under the sanitizers.
set(filter *)
if(SONDE_SANITIZE)
    set(filter -Diff.*:Firefox.AStackDeeperThanTheLimitIsRefused)
endif()
gtest_discover_tests(unit_tests TEST_FILTER ${filter} PROPERTIES LABELS unit DISCOVERY_MODE PRE_TEST)

if(NOT SONDE_SANITIZE)
    # The library's own tests again, on nothing but its sources.
    file(GLOB covered CONFIGURE_DEPENDS unit/perf/*.cpp ${PROJECT_SOURCE_DIR}/src/perf/*.cpp)
    add_executable(perf_coverage EXCLUDE_FROM_ALL ${covered})
    target_link_libraries(perf_coverage PRIVATE sonde_options GTest::gmock GTest::gtest_main rapidcheck)
    target_include_directories(perf_coverage PRIVATE unit)
    set_target_properties(perf_coverage PROPERTIES UNITY_BUILD OFF)
    target_compile_options(perf_coverage PRIVATE -O0 --coverage -fprofile-update=atomic)
    target_link_options(perf_coverage PRIVATE --coverage)
    set(objects ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/perf_coverage.dir)
    add_test(NAME coverage WORKING_DIRECTORY ${PROJECT_BINARY_DIR} COMMAND sh -ec "
        cmake --build . --target perf_coverage; find '${objects}' -name '*.gcda' -delete
        bin/perf_coverage --gtest_brief=1
        gcovr --root '${PROJECT_SOURCE_DIR}' --filter '${PROJECT_SOURCE_DIR}/src/perf/' --fail-under-line 95 '${objects}'")
    set_tests_properties(coverage PROPERTIES LABELS "coverage;slow")
endif()

add_executable(record_runtime tools/record_runtime.cpp)
target_link_libraries(record_runtime PRIVATE
    sonde_debugger sonde_runtimes_ruby sonde_runtimes_python sonde_sampling)

add_executable(print_bpf_pids tools/print_bpf_pids.cpp)
target_link_libraries(print_bpf_pids PRIVATE sonde_engines_bpf)

add_executable(step_pe tools/step_pe.cpp)
target_link_libraries(step_pe PRIVATE sonde_unwind)

add_executable(print_rules tools/print_rules.cpp)
target_link_libraries(print_rules PRIVATE sonde_unwind)

set(pytest ${SONDE_PYTHON} -m pytest -q -ra -p no:cacheprovider)
file(GLOB system_tests CONFIGURE_DEPENDS system/*/test_*.py)
foreach(file IN LISTS system_tests)
    string(REGEX REPLACE ".*/test_(.*)\\.py" "\\1" name ${file})
    add_test(NAME system.${name} COMMAND ${pytest} -m "not statistical" ${file})
    set_tests_properties(system.${name} PROPERTIES LABELS ${name} TIMEOUT 900 ENVIRONMENT
        "SONDE=$<TARGET_FILE:sonde>;SONDE_BUILD=${PROJECT_BINARY_DIR};SONDE_SANITIZED=$<BOOL:${SONDE_SANITIZE}>;PYTHONDONTWRITEBYTECODE=1")
endforeach()

add_test(NAME viewer COMMAND node --test ${CMAKE_CURRENT_SOURCE_DIR}/viewer/viewer.test.js)
set_tests_properties(viewer PROPERTIES LABELS viewer TIMEOUT 300 ENVIRONMENT "SONDE=$<TARGET_FILE:sonde>")
set_tests_properties(system.guest system.top_guest PROPERTIES LABELS "guest;slow")
set_tests_properties(system.deploy PROPERTIES LABELS "deploy;slow")
set_tests_properties(system.macos PROPERTIES LABELS "macos;slow")
set_tests_properties(system.arm64 PROPERTIES LABELS "arm64;slow" TIMEOUT 3600)

add_test(NAME soak COMMAND ${pytest} -k all_at_once
    ${CMAKE_CURRENT_SOURCE_DIR}/system/library/test_hazards.py
    ${CMAKE_CURRENT_SOURCE_DIR}/system/library/test_heap_hosts.py)
get_test_property(system.hazards ENVIRONMENT environment)
set_tests_properties(soak PROPERTIES LABELS "hazards;slow" RUN_SERIAL ON TIMEOUT 1500
    ENVIRONMENT "${environment};SONDE_SOAK_SECONDS=120")

add_test(NAME statistical COMMAND ${pytest} -m statistical ${CMAKE_CURRENT_SOURCE_DIR}/system)
set_tests_properties(statistical PROPERTIES LABELS "statistical;slow" RUN_SERIAL ON TIMEOUT 1500
    ENVIRONMENT "${environment}")

if(SONDE_SANITIZE)
    # From the sources, since ThreadSanitizer cannot be mixed with the other sanitizers.
    set(lock_free os/clock_posix base/error base/text heap/block_set in_process/state/labels
        in_process/state/own_memory_linux in_process/state/process in_process/state/process_linux in_process/state/ring in_process/state/threads
        in_process/state/threads_posix in_process/signals/cpu_x86_64 in_process/signals/system_call)
    list(TRANSFORM lock_free REPLACE ".+" "${PROJECT_SOURCE_DIR}/src/\\0.cpp")
    set_source_files_properties(${PROJECT_SOURCE_DIR}/src/base/text.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    add_executable(race_tests races/lock_free_test.cpp ${lock_free})
    target_include_directories(race_tests PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
    target_compile_options(race_tests PRIVATE -fsanitize=thread -ffunction-sections)
    # What the tests never call may need other files.
    target_link_options(race_tests PRIVATE -fsanitize=thread -Wl,--gc-sections)
    target_link_libraries(race_tests PRIVATE GTest::gtest_main)
    add_test(NAME races COMMAND race_tests)
    set_tests_properties(races PROPERTIES LABELS races)
    # A small real binary for the fuzzers to start from.
    add_library(fuzz_seed MODULE fuzz/seed.cpp)
    set_target_properties(fuzz_seed PROPERTIES LIBRARY_OUTPUT_DIRECTORY seeds)
    target_compile_options(fuzz_seed PRIVATE -g -O1)
    target_link_options(fuzz_seed PRIVATE -nostdlib -Wl,-z,noseparate-code -Wl,--build-id)

    add_executable(seed_traces fuzz/seed_traces.cpp)
    target_link_libraries(seed_traces PRIVATE sonde_base sonde_perf ${SONDE_ZSTD})
    add_custom_command(TARGET seed_traces POST_BUILD COMMAND ${CMAKE_COMMAND} -E make_directory seeds
        COMMAND seed_traces seeds)

    file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/fuzz_*.cpp)
    foreach(file IN LISTS fuzzers)
        get_filename_component(name ${file} NAME_WE)
        add_executable(${name} ${file})
        target_link_libraries(${name} PRIVATE sonde_app_record)
        target_link_options(${name} PRIVATE -fsanitize=fuzzer)
        set(corpus ${CMAKE_CURRENT_BINARY_DIR}/corpus/${name})
        file(MAKE_DIRECTORY ${corpus})
        set(run ${name} -timeout=20 ${corpus} ${CMAKE_CURRENT_BINARY_DIR}/seeds
            ${CMAKE_CURRENT_SOURCE_DIR}/samples)
        add_test(NAME ${name} COMMAND ${run} -seed=1 -runs=20000 -max_total_time=10)
        add_test(NAME ${name}_long COMMAND ${run} -max_total_time=60)
        set_tests_properties(${name} PROPERTIES LABELS fuzz)
        set_tests_properties(${name}_long PROPERTIES LABELS "fuzz;slow")
    endforeach()
endif()
