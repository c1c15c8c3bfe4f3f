# A folder may use only folders declared above it.
sonde_layer(base LINKS ZLIB::ZLIB)
# It compiles fmt, and so must be the first to include it.
set_source_files_properties(base/text.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
sonde_layer(journal USES base)
sonde_layer(os SMALL SUBFOLDERS files process USES base)
sonde_layer(object
    SUBFOLDERS elf mach_o pe
    USES base journal os
    SMALL_FILES elf/debug_files.cpp mach_o/mach_o.cpp mach_o/symbols.cpp pe/pe.cpp pe/symbols.cpp
    NOT_LINUX identity_absent.cpp
    NOT_MACOS mach_o/system_library_absent.cpp)
sonde_layer(unwind SUBFOLDERS aarch64 go x86_64 USES base journal object)
sonde_layer(perf ONLY_LINUX)
sonde_layer(tracking
    SUBFOLDERS waits
    USES base journal os object unwind
    SMALL_FILES copied_functions.cpp mach_images.cpp modules.cpp)
sonde_layer(tracking/side_files USES base journal os tracking NOT_LINUX home_absent.cpp)
sonde_layer(runtimes USES base unwind tracking)
sonde_layer(sampling USES base os unwind tracking runtimes)
sonde_layer(runtimes/ruby USES base object unwind tracking runtimes)
sonde_layer(runtimes/python USES base object unwind tracking runtimes)
sonde_layer(decoders/perf USES base os unwind perf tracking ONLY_LINUX)
sonde_layer(decoders/etl USES base journal object tracking)
sonde_layer(in_process/signals USES base ONLY_LINUX)
sonde_layer(in_process/state USES base os in_process/signals)
sonde_layer(in_process/walking
    USES base os unwind tracking in_process/signals in_process/state
    LINUX context_aarch64.cpp context_x86_64.cpp map_keeper.cpp
    NOT_LINUX loader_log.cpp)
sonde_layer(debugger
    USES base os object unwind tracking in_process/state
    NOT_LINUX access_plain.cpp)

sonde_layer(engines SMALL USES base os tracking runtimes)
sonde_layer(engines/perf
    USES base journal os unwind perf tracking decoders/perf in_process/signals in_process/state
        in_process/walking engines
    ONLY_LINUX)
sonde_layer(engines/suspend
    USES os unwind tracking runtimes sampling in_process/state in_process/walking debugger engines
    NOT_LINUX in_process_engine.cpp)
sonde_layer(engines/timer USES base os perf in_process/signals debugger ONLY_LINUX)
sonde_layer(engines/signal
    USES base os in_process/signals in_process/state in_process/walking engines
    ONLY_LINUX)
sonde_layer(heap USES base journal os tracking in_process/state in_process/walking)
sonde_layer(engines/stub
    USES base os unwind tracking sampling in_process/signals in_process/state heap
    ONLY_LINUX)

sonde_layer(profile
    SUBFOLDERS building listing waits
    USES base journal object
    SMALL_FILES building/balancer.cpp building/jit_code.cpp building/jit_names.cpp heap.cpp
        heap_period.cpp merge.cpp namesakes.cpp symbol_set.cpp views.cpp waits/blocking.cpp
        waits/glimpses.cpp waits/kinds.cpp waits/readers.cpp waits/waits.cpp)
sonde_layer(profile/diff USES profile)
sonde_layer(formats/callgrind USES base profile)
sonde_layer(formats/collapsed SMALL USES base profile)
sonde_layer(formats/speedscope USES base profile)
sonde_layer(formats/firefox USES base journal profile SMALL_FILES heap.cpp writer.cpp)
sonde_layer(formats/jemalloc SMALL USES base profile)
sonde_layer(formats/pprof USES base journal profile SMALL_FILES comments.cpp)
sonde_layer(formats/text
    SUBFOLDERS names
    USES base journal profile
    SMALL_FILES groups.cpp wait_summary.cpp names/distinguish.cpp names/fitted_name.cpp
        names/outline.cpp names/short_names.cpp names/syntax.cpp names/typed_name.cpp)
sonde_layer(formats/svg USES profile formats/text)
sonde_layer(formats/html USES base journal profile formats/text)
file(GLOB_RECURSE viewer_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/viewer/*)
add_custom_command(OUTPUT viewer.inc VERBATIM COMMENT "Embedding the viewer"
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_SOURCE_DIR}/viewer -DOUTPUT=viewer.inc
            -P ${PROJECT_SOURCE_DIR}/cmake/embed_viewer.cmake
    DEPENDS ${viewer_files} ${PROJECT_SOURCE_DIR}/cmake/embed_viewer.cmake)
target_sources(sonde_formats_html PRIVATE viewer.inc)
target_include_directories(sonde_formats_html PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
sonde_layer(formats/snapshot USES base os profile)
sonde_layer(formats/listing USES base profile formats/text)
sonde_layer(formats/diff USES base profile/diff formats/text formats/svg formats/html)
sonde_layer(formats/catalog SMALL
    USES base journal profile formats/callgrind formats/collapsed formats/speedscope formats/firefox
        formats/jemalloc formats/pprof formats/text formats/svg formats/html)
sonde_layer(symbols SMALL USES base object unwind profile)
sonde_layer(session SMALL USES base journal os profile formats/catalog)

# libsonde uses only the folders above.
sonde_layer(lib/core SMALL
    SUBFOLDERS host output
    USES base journal os object tracking runtimes in_process/signals in_process/state
        in_process/walking engines engines/perf engines/signal heap profile formats/catalog symbols session
    USES_EXCEPT_ON_LINUX engines/suspend
    WITHOUT host/ceil_linux.cpp host/own_heap_linux.cpp
    NOT_LINUX engines_suspend.cpp)
set_property(SOURCE lib/core/api.cpp APPEND PROPERTY
    COMPILE_DEFINITIONS SONDE_VERSION="${PROJECT_VERSION}")
sonde_layer(lib/interposers SMALL
    USES os in_process/signals in_process/state in_process/walking heap lib/core
    ONLY_LINUX)
sonde_layer(lib/preload SMALL
    USES os runtimes/ruby runtimes/python sampling in_process/walking lib/core lib/interposers)
sonde_layer(lib/linked SMALL USES lib/core lib/interposers ONLY_LINUX WITHOUT wrapped.cpp)
sonde_layer(lib/heap USES base os in_process/walking heap lib/core NOT_LINUX none_elsewhere.cpp)
# Each library takes only some of these files.
set_target_properties(sonde_lib_heap PROPERTIES UNITY_BUILD OFF)
set_property(SOURCE lib/heap/dynamic_linux.cpp APPEND PROPERTY COMPILE_DEFINITIONS SONDE_IS_LINKABLE)
if(SONDE_BUILD_COMMAND AND LINUX AND NOT SONDE_SANITIZE)
    # The stub takes only headers from these. cmake/stub.cmake links it.
    sonde_layer(lib/stub
        SUBFOLDERS heap
        USES base unwind in_process/signals in_process/state in_process/walking heap engines/stub
            lib/core lib/heap)
    set_target_properties(sonde_lib_stub PROPERTIES UNITY_BUILD OFF)
endif()
if(NOT SONDE_BUILD_PUSH AND NOT SONDE_BUILD_COMMAND)
    return()
endif()

sonde_layer(http USES base os LINKS ${CMAKE_DL_LIBS})
target_include_directories(sonde_http SYSTEM PRIVATE ${CURL_INCLUDE_DIRS})
sonde_layer(export USES base journal os profile formats/pprof session http)
sonde_layer(lib/push USES base journal os in_process/state profile formats/pprof session export)
if(NOT SONDE_BUILD_COMMAND)
    return()
endif()

set(unused_readers readers/pdb_llvm.cpp readers/llvm_disassembler.cpp)
if(SONDE_WITH_LLVM)
    set(unused_readers readers/llvm_absent.cpp)
endif()
if(SONDE_WITH_LLVM OR WIN32)
    list(APPEND unused_readers readers/pdb_absent.cpp)
endif()
sonde_layer(debuginfo
    SUBFOLDERS dwarf isolation listing readers servers
    USES base journal os object tracking profile symbols http
    LINKS ${sonde_debug_libraries} $<$<BOOL:${SONDE_WITH_LLVM}>:sonde_llvm>
    WITHOUT ${unused_readers}
    LINUX readers/mini_debug_info.cpp
    NOT_LINUX dwarf/decompressors_absent.cpp readers/mini_debug_info_absent.cpp
        isolation/isolation_absent.cpp)
sonde_layer(import/etl USES decoders/etl profile)
sonde_layer(import/perf_data
    USES base os object unwind perf tracking tracking/side_files decoders/perf profile
    LINKS ${SONDE_ZSTD}
    ONLY_LINUX)

# The engines that sample other processes, which only the command has.
sonde_layer(os/cgroup USES os NOT_LINUX cgroup_absent.cpp)
sonde_layer(engines/preload
    USES base journal os object unwind tracking engines session
    NOT_LINUX engine.cpp)
sonde_layer(engines/suspend/external USES os engines engines/suspend os/cgroup LINUX handover.cpp)
sonde_layer(engines/timer/external
    USES os in_process/signals engines engines/perf engines/timer engines/preload
        engines/suspend/external
    ONLY_LINUX)
sonde_layer(engines/stub/external
    USES base os object unwind in_process/signals engines engines/suspend engines/timer engines/stub
        engines/preload engines/suspend/external engines/timer/external
    ONLY_LINUX)
sonde_layer(engines/perf/external
    USES os perf decoders/perf in_process/signals debugger engines engines/perf engines/suspend
        engines/timer os/cgroup
        engines/stub engines/suspend/external engines/stub/external object engines/preload
    ONLY_LINUX)
set(unused_bpf_files engine_absent.cpp)
if(NOT SONDE_WITH_BPF)
    set(unused_bpf_files copied_memory.cpp copied_stack.cpp engine.cpp interpreters.cpp programs.cpp
        ring.cpp stack_hints.cpp)
endif()
sonde_layer(engines/bpf
    SUBFOLDERS kernel
    USES base os object perf runtimes sampling decoders/perf engines engines/perf/external
    LINKS ${sonde_bpf_libraries}
    WITHOUT ${unused_bpf_files}
    ONLY_LINUX)
if(SONDE_WITH_BPF)
    sonde_embed_bpf(sonde_engines_bpf)
endif()
sonde_layer(engines/etw USES base os object decoders/etl engines)
# The tests link a fake in its place.
set_source_files_properties(engines/etw/api_windows.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

sonde_layer(app/launch SUBFOLDERS signals USES base os NOT_LINUX guardian_absent.cpp)
sonde_layer(app/record
    SUBFOLDERS output
    USES base os tracking tracking/side_files runtimes in_process/state debugger engines
        engines/perf engines/suspend engines/timer profile formats/collapsed formats/text formats/snapshot
        formats/catalog session export debuginfo import/etl import/perf_data os/cgroup
        engines/preload engines/suspend/external engines/timer/external engines/perf/external
        engines/stub/external engines/bpf engines/etw app/launch
    NOT_LINUX output/background_thread.cpp perf_data_import_absent.cpp output/shelter_absent.cpp)
sonde_layer(app/doctor
    USES base perf debugger engines/perf engines/preload app/record
    NOT_LINUX doctor_plain.cpp)
sonde_layer(app/serve
    USES base os profile formats/firefox formats/html debuginfo app/launch
    LINKS $<$<BOOL:${WIN32}>:ws2_32>)
sonde_layer(app/stat USES base os perf debugger engines/perf app/launch ONLY_LINUX)
sonde_layer(app/top/figures USES base journal profile formats/text formats/catalog ONLY_LINUX)
sonde_layer(app/top/pages USES base profile formats/text app/top/figures ONLY_LINUX)
sonde_layer(app/top/terminal USES base os app/top/pages LINKS ${sonde_curses_libraries} ONLY_LINUX)
# The headers of ncurses define macros with common names.
set_source_files_properties(app/top/terminal/screen.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
sonde_layer(app/top
    USES base journal os in_process/state profile session app/launch app/record
        app/top/pages app/top/terminal
    ONLY_LINUX)
sonde_layer(app/cli
    SUBFOLDERS commands
    USES base journal os runtimes runtimes/ruby runtimes/python profile formats/text formats/diff
        formats/listing formats/catalog session export debuginfo engines engines/etw
        app/launch app/record app/doctor app/serve app/stat app/top
    LINKS sonde_cli11
    WITHOUT start_posix.cpp start_windows.cpp
    NOT_LINUX commands/stat_absent.cpp commands/top_absent.cpp)

add_executable(sonde app/cli/start_$<IF:$<BOOL:${WIN32}>,windows,posix>.cpp)
target_link_libraries(sonde PRIVATE sonde_app_cli)
target_link_options(sonde_app_cli INTERFACE $<$<BOOL:${MINGW}>:-municode>)
file(RELATIVE_PATH lib_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(SOURCE engines/preload/preloading_posix.cpp APPEND PROPERTY
    COMPILE_DEFINITIONS SONDE_LIB_FROM_BIN="${lib_from_bin}")
set_property(SOURCE app/cli/main.cpp APPEND PROPERTY
    COMPILE_DEFINITIONS SONDE_VERSION="${PROJECT_VERSION}")
