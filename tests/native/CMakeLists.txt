# What runs on every system with nothing but Python. A cross build only compiles it.
add_executable(native_workload workload.cpp)
add_executable(native_embedded workload.cpp)
target_compile_definitions(native_embedded PRIVATE EMBEDS_SONDE)
target_link_libraries(native_embedded PRIVATE libsonde)
set_target_properties(native_workload native_embedded PROPERTIES UNITY_BUILD OFF)
if(MINGW)
    target_link_options(native_workload PRIVATE -static)
    target_link_options(native_embedded PRIVATE -static-libgcc -static-libstdc++)
elseif(MSVC)
    # Without a PDB, its functions would have no names.
    foreach(target native_workload native_embedded)
        target_compile_options(${target} PRIVATE /Zi)
        target_link_options(${target} PRIVATE /DEBUG /OPT:NOICF)
    endforeach()
endif()

if(NOT CMAKE_CROSSCOMPILING)
    find_package(Python3 REQUIRED)
    add_test(NAME native COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_native.py)
    set_tests_properties(native PROPERTIES RUN_SERIAL ON LABELS native TIMEOUT 300
        ENVIRONMENT SONDE_PROGRAMS=$<TARGET_FILE_DIR:sonde>)
endif()
