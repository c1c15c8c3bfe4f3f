# What `sonde record` loads into a command: libsonde-stub, and libsonde-stub-heap for --heap. They
# are linked with libc alone, so the link fails if they come to need the C++ runtime.

# The files of other folders that they share. These are compiled again, without exceptions.
function(sonde_stub_objects target)
    list(TRANSFORM ARGN REPLACE ".+" "${PROJECT_SOURCE_DIR}/src/\\0.cpp")
    add_library(${target} OBJECT ${ARGN})
    target_link_libraries(${target} PRIVATE sonde_options)
    target_compile_options(${target} PRIVATE -fno-exceptions)
endfunction()
sonde_stub_objects(sonde_stub_context in_process/walking/context_${CMAKE_SYSTEM_PROCESSOR})
sonde_stub_objects(sonde_stub_sampler
    heap/block_set heap/registry heap/sampler base/poisson)
sonde_stub_objects(sonde_stub_allocation lib/heap/dynamic_linux lib/heap/dynamic_withdrawal_linux)

set_target_properties(sonde_lib_stub PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
set_source_files_properties(src/lib/stub/strings.cpp TARGET_DIRECTORY sonde_lib_stub
    PROPERTIES COMPILE_OPTIONS -fno-builtin)
foreach(target sonde_lib_stub sonde_in_process_signals)
    # Their frames still have unwind tables, for the program's exceptions and for cancellation.
    target_compile_options(${target} PRIVATE -fno-exceptions -U_FORTIFY_SOURCE)
    set_target_properties(${target} PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
endforeach()

set(stub_exports ${PROJECT_SOURCE_DIR}/src/lib/stub/exports.map)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${stub_exports})
file(READ ${stub_exports} exports)
string(REPLACE "local:" "    ${allocation_functions};\n    local:" exports "${exports}")
file(CONFIGURE OUTPUT stub-heap.map CONTENT "${exports}" @ONLY)

# sonde_stub_library(NAME EXPORTS_MAP LEFT_OUT_REGEX [object...])
function(sonde_stub_library name exports left_out)
    string(REPLACE "-" "_" target lib${name})
    add_library(${target} SHARED $<TARGET_OBJECTS:sonde_in_process_signals> $<TARGET_OBJECTS:sonde_stub_context>
        "$<FILTER:$<TARGET_OBJECTS:sonde_lib_stub>,EXCLUDE,stub/${left_out}>" ${ARGN})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} LINKER_LANGUAGE CXX
        LINK_DEPENDS ${exports})
    target_link_libraries(${target} PRIVATE -nodefaultlibs gcc c)
    target_link_options(${target} PRIVATE
        LINKER:--version-script=${exports},--gc-sections,-z,now,-z,nodelete,-z,defs,-z,initfirst,-z,separate-code)
    set(sonde_stubs ${sonde_stubs} ${target} PARENT_SCOPE)
endfunction()
sonde_stub_library(sonde-stub ${stub_exports} "heap/(heap|system)[.]")
sonde_stub_library(sonde-stub-heap ${PROJECT_BINARY_DIR}/stub-heap.map heap/absent
    $<TARGET_OBJECTS:sonde_stub_sampler> $<TARGET_OBJECTS:sonde_stub_allocation>)
