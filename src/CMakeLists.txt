# A folder may use only folders declared above it.
sonde_layer(base LINKS ZLIB::ZLIB)
# It compiles fmt, and so must be the first to include it.
set_source_files_properties(base/text.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
sonde_layer(in_process USES base ONLY_LINUX)
sonde_layer(object USES base
    NOT_LINUX identity_absent.cpp
    NOT_MACOS system_library_absent.cpp)
sonde_layer(unwind USES object)
sonde_layer(perf ONLY_LINUX)
sonde_layer(trace USES unwind)
sonde_layer(side_files USES trace
    NOT_LINUX home_absent.cpp)
sonde_layer(profile USES trace)
sonde_layer(names USES profile)
sonde_layer(ruby USES trace)
sonde_layer(engines/local USES in_process trace
    NOT_LINUX loader_log.cpp)
sonde_layer(engines/live USES engines/local
    LINUX context_aarch64.cpp context_x86_64.cpp map_keeper.cpp)
sonde_layer(engines/perf USES engines/live perf ONLY_LINUX)
sonde_layer(engines/suspend USES engines/local ruby
    NOT_LINUX access_plain.cpp local_engine.cpp)
sonde_layer(engines/timer USES engines/suspend in_process perf ONLY_LINUX)
sonde_layer(engines/signal USES engines/live ONLY_LINUX)
sonde_layer(engines/heap USES engines/live)
sonde_layer(engines/stub USES engines/heap ONLY_LINUX)
sonde_layer(engines/etw USES base)
# The tests link a fake in its place.
set_source_files_properties(engines/etw/api_windows.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
sonde_layer(formats/callgrind USES profile)
sonde_layer(formats/collapsed USES profile)
sonde_layer(formats/speedscope USES profile)
sonde_layer(formats/firefox USES profile)
sonde_layer(formats/jemalloc USES profile)
sonde_layer(formats/pprof USES profile)
sonde_layer(formats/text USES profile)
sonde_layer(formats/svg USES formats/text)
sonde_layer(formats/html USES formats/text)
file(GLOB viewer_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/viewer/*)
add_custom_command(OUTPUT viewer.inc VERBATIM COMMENT "Embedding the viewer"
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_SOURCE_DIR}/viewer -DOUTPUT=viewer.inc
            -P ${PROJECT_SOURCE_DIR}/cmake/embed_viewer.cmake
    DEPENDS ${viewer_files} ${PROJECT_SOURCE_DIR}/cmake/embed_viewer.cmake)
target_sources(sonde_formats_html PRIVATE viewer.inc)
target_include_directories(sonde_formats_html PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
sonde_layer(formats/perf_data USES engines/perf profile side_files ONLY_LINUX
    LINKS ${SONDE_ZSTD})
sonde_layer(formats/etl USES profile)
sonde_layer(formats/snapshot USES profile)
sonde_layer(formats/catalog USES formats/callgrind formats/collapsed formats/firefox formats/html
                                 formats/jemalloc formats/pprof formats/speedscope formats/svg)
if(WIN32 OR APPLE)
    set(in_process_suspend engines/suspend)
endif()
sonde_layer(agent USES engines/heap engines/perf engines/signal formats/catalog names
                       in_process ${in_process_suspend}
    WITHOUT own_heap_linux.cpp
    NOT_LINUX engines_suspend.cpp)
set_property(SOURCE agent/api.cpp APPEND PROPERTY
    COMPILE_DEFINITIONS SONDE_VERSION="${PROJECT_VERSION}")
sonde_layer(interposers USES agent ONLY_LINUX)
sonde_layer(preload USES agent interposers)
sonde_layer(linked USES interposers ONLY_LINUX
    WITHOUT wrapped.cpp)
sonde_layer(allocation USES agent
    NOT_LINUX none_elsewhere.cpp)
# Each library takes only some of these files.
set_target_properties(sonde_allocation PROPERTIES UNITY_BUILD OFF)
set_property(SOURCE allocation/dynamic_linux.cpp APPEND PROPERTY COMPILE_DEFINITIONS SONDE_IS_LINKABLE)
if(SONDE_BUILD_COMMAND AND LINUX AND NOT SONDE_SANITIZE)
    # The stub takes only headers from these. cmake/stub.cmake links it.
    sonde_layer(stub USES allocation engines/stub)
    set_target_properties(sonde_stub PROPERTIES UNITY_BUILD OFF)
endif()
if(NOT SONDE_BUILD_PUSH AND NOT SONDE_BUILD_COMMAND)
    return()
endif()

sonde_layer(http USES base
    LINKS ${CMAKE_DL_LIBS})
target_include_directories(sonde_http SYSTEM PRIVATE ${CURL_INCLUDE_DIRS})
sonde_layer(push USES formats/pprof http)
sonde_layer(pusher USES push)
if(NOT SONDE_BUILD_COMMAND)
    return()
endif()

set(unused_readers llvm_debug_info.cpp llvm_disassembler.cpp)
if(SONDE_WITH_LLVM)
    set(unused_readers llvm_absent.cpp)
endif()
if(SONDE_WITH_LLVM OR WIN32)
    list(APPEND unused_readers pdb_absent.cpp)
endif()
sonde_layer(symbols USES http names
    WITHOUT ${unused_readers}
    LINUX dwarf.cpp dwarf_names.cpp mini_debug_info.cpp
    NOT_LINUX elf_absent.cpp isolation_absent.cpp
    LINKS ${sonde_debug_libraries} $<$<BOOL:${SONDE_WITH_LLVM}>:sonde_llvm>)
# LLVM and libdw declare the same names for DWARF's constants.
set_source_files_properties(symbols/llvm_debug_info.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
sonde_layer(record USES side_files engines/etw engines/perf engines/signal engines/suspend
                        engines/stub engines/timer
                        formats/catalog formats/etl formats/perf_data formats/snapshot push symbols
    LINUX handover.cpp perf_access.cpp perf_capture.cpp stub_capture.cpp
    NOT_LINUX background_thread.cpp cgroup_absent.cpp doctor_plain.cpp perf_data_import_absent.cpp
              preload_capture.cpp shelter_absent.cpp)
sonde_layer(diff USES formats/svg)
sonde_layer(serve USES record
    LINKS $<$<BOOL:${WIN32}>:ws2_32>)
sonde_layer(stat USES record ONLY_LINUX)
sonde_layer(cli USES diff serve stat
    WITHOUT start_posix.cpp start_windows.cpp
    NOT_LINUX stat_absent.cpp
    LINKS sonde_cli11)

add_executable(sonde cli/start_$<IF:$<BOOL:${WIN32}>,windows,posix>.cpp)
target_link_libraries(sonde PRIVATE sonde_cli)
target_link_options(sonde_cli INTERFACE $<$<BOOL:${MINGW}>:-municode>)
file(RELATIVE_PATH lib_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(SOURCE record/preloading_posix.cpp APPEND PROPERTY
    COMPILE_DEFINITIONS SONDE_LIB_FROM_BIN="${lib_from_bin}")
set_property(SOURCE cli/main.cpp APPEND PROPERTY
    COMPILE_DEFINITIONS SONDE_VERSION="${PROJECT_VERSION}")
