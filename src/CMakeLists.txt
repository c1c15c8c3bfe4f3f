# A folder may use only folders declared above it.
sonde_layer(base
    SOURCES checksum.cpp clock_posix.cpp clock_windows.cpp cpu_clock_windows.cpp error.cpp file.cpp
            file_posix.cpp file_windows.cpp filter_linux.cpp folder_linux.cpp folder_macos.cpp
            gzip.cpp json_writer.cpp lines.cpp paths.cpp paths_posix.cpp paths_windows.cpp
            posix_linux.cpp posix_macos.cpp process_windows.cpp replacement_posix.cpp
            replacement_windows.cpp security_windows.cpp series.cpp stream.cpp system_posix.cpp
            system_windows.cpp text.cpp user_folders_posix.cpp user_folders_windows.cpp utf16.cpp
    LINKS ZLIB::ZLIB)
# It compiles fmt, and so must be the first to include it.
set_source_files_properties(base/text.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
sonde_layer(object USES base
    SOURCES debug_files.cpp elf.cpp foreign.cpp go_functions.cpp identity.cpp identity_linux.cpp
            mach_o.cpp mach_o_protection.cpp pdb.cpp pe.cpp shared_cache.cpp source.cpp stubs.cpp
            symbol_table.cpp system_library_macos.cpp
    NOT_LINUX identity_absent.cpp
    NOT_MACOS system_library_absent.cpp)
sonde_layer(unwind USES object
    SOURCES aarch64/arch.cpp aarch64/flow.cpp cfi_entries.cpp cfi_instructions.cpp compact.cpp
            expression.cpp image.cpp mach_o_image.cpp step.cpp table.cpp x86_64/arch.cpp
            x86_64/compact.cpp x86_64/pe_image.cpp)
sonde_layer(perf
    LINUX builder.cpp counter.cpp diagnosis.cpp event.cpp fake_event.cpp fake_kernel.cpp
          fake_record.cpp instructions_aarch64.cpp instructions_x86_64.cpp
          kernel_linux.cpp names.cpp pmu.cpp reading.cpp
          record.cpp ring.cpp sampler.cpp split_bytes.cpp spread.cpp thread_counter.cpp words.cpp)
sonde_layer(trace USES unwind
    SOURCES address_space.cpp budget.cpp container.cpp journal.cpp labels.cpp lasting_code.cpp
            mach_images.cpp mach_macos.cpp merge.cpp modules.cpp poisson.cpp stack_interner.cpp
            system_linux.cpp system_macos.cpp system_windows.cpp tasks.cpp tasks_linux.cpp
            tasks_macos.cpp tasks_windows.cpp tracker.cpp)
sonde_layer(side_files USES trace
    SOURCES home_linux.cpp parsers.cpp watcher.cpp
    NOT_LINUX home_absent.cpp)
sonde_layer(profile USES trace
    SOURCES apply_symbols.cpp builder.cpp costs.cpp filter.cpp heap.cpp heap_builder.cpp
            jit_code.cpp merge.cpp profile.cpp stacks.cpp symbol_set.cpp views.cpp)
sonde_layer(names USES profile
    SOURCES demangle.cpp tables.cpp)
sonde_layer(ruby USES trace
    SOURCES binary.cpp binary_aarch64.cpp binary_x86_64.cpp code.cpp interleave.cpp layout.cpp
            objects.cpp threads.cpp vm_capture.cpp vm_decode.cpp)
sonde_layer(engines/local USES trace
    SOURCES imports_windows.cpp label_clock.cpp labels.cpp loader_log_macos.cpp
            loader_log_windows.cpp process.cpp process_linux.cpp process_macos.cpp
            process_windows.cpp ring.cpp thread_local_macos.cpp threads.cpp threads_posix.cpp
            threads_windows.cpp
    NOT_LINUX loader_log.cpp)
sonde_layer(engines/live USES engines/local
    SOURCES code_map_linux.cpp exchange.cpp memory_linux.cpp
    LINUX context_aarch64.cpp context_x86_64.cpp map_keeper.cpp)
sonde_layer(engines/perf USES engines/live perf
    LINUX attach.cpp engine.cpp events.cpp local_engine.cpp local_events.cpp merger.cpp
          translator.cpp waits.cpp)
sonde_layer(engines/suspend USES engines/local ruby
    SOURCES access_linux.cpp debugger_linux.cpp debugger_macos.cpp debugger_windows.cpp engine.cpp
            family_linux.cpp mach_debugger.cpp mappings.cpp rubies.cpp snapshot.cpp stack_walker.cpp
            targets.cpp thread_windows.cpp tracee_linux.cpp tracee_linux_aarch64.cpp
            tracee_linux_x86_64.cpp tracer_linux.cpp wait_reader.cpp
    NOT_LINUX access_plain.cpp local_engine.cpp)
sonde_layer(engines/signal USES engines/live
    LINUX engine.cpp handler.cpp roster.cpp sampler.cpp timers.cpp)
sonde_layer(engines/heap USES engines/live
    SOURCES block_set.cpp engine.cpp ledger.cpp registry.cpp sampler.cpp stack_taking_linux.cpp
            stack_taking_macos.cpp stack_taking_windows.cpp)
sonde_layer(engines/etw USES base
    SOURCES api_windows.cpp client_windows.cpp helper_windows.cpp kernel_trace_windows.cpp
            providers_windows.cpp)
# The tests link a fake in its place.
set_source_files_properties(engines/etw/api_windows.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
sonde_layer(formats/callgrind USES profile
    SOURCES writer.cpp)
sonde_layer(formats/collapsed USES profile
    SOURCES reader.cpp writer.cpp)
sonde_layer(formats/speedscope USES profile
    SOURCES writer.cpp)
sonde_layer(formats/firefox USES profile
    SOURCES heap.cpp json_tree.cpp reader.cpp writer.cpp)
sonde_layer(formats/jemalloc USES profile
    SOURCES reader.cpp writer.cpp)
sonde_layer(formats/pprof USES profile
    SOURCES comments.cpp reader.cpp writer.cpp)
sonde_layer(formats/text USES profile
    SOURCES brief_name.cpp groups.cpp json.cpp page.cpp summary.cpp tables.cpp trees.cpp)
sonde_layer(formats/svg USES formats/text
    SOURCES writer.cpp)
sonde_layer(formats/html USES formats/text
    SOURCES writer.cpp)
file(GLOB viewer_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/viewer/*)
add_custom_command(OUTPUT viewer.inc VERBATIM COMMENT "Embedding the viewer"
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_SOURCE_DIR}/viewer -DOUTPUT=viewer.inc
            -P ${PROJECT_SOURCE_DIR}/cmake/embed_viewer.cmake
    DEPENDS ${viewer_files} ${PROJECT_SOURCE_DIR}/cmake/embed_viewer.cmake)
target_sources(sonde_formats_html PRIVATE viewer.inc)
target_include_directories(sonde_formats_html PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
sonde_layer(formats/perf_data USES engines/perf profile side_files
    LINUX backlog.cpp binaries_linux.cpp header.cpp jit_files.cpp reader.cpp replay.cpp splitter.cpp
          stacks.cpp weights.cpp
    LINKS ${SONDE_ZSTD})
sonde_layer(formats/etl USES profile
    SOURCES images.cpp log.cpp narrow.cpp providers.cpp reader.cpp records.cpp settle.cpp xpress.cpp)
sonde_layer(formats/snapshot USES profile
    SOURCES writer.cpp)
sonde_layer(formats/catalog USES formats/callgrind formats/collapsed formats/firefox formats/html
                                 formats/jemalloc formats/pprof formats/speedscope formats/svg
    SOURCES catalog.cpp)
if(WIN32 OR APPLE)
    set(in_process_suspend engines/suspend)
endif()
sonde_layer(agent USES engines/heap engines/perf engines/signal formats/catalog names
                       ${in_process_suspend}
    SOURCES api.cpp control.cpp dump_signal_posix.cpp engines_linux.cpp environment.cpp heap.cpp
            heap_api.cpp host_linux.cpp host_macos.cpp host_posix.cpp host_windows.cpp journal.cpp
            markers.cpp own_thread_linux.cpp own_thread_macos.cpp own_thread_posix.cpp
            own_thread_windows.cpp period.cpp sampling.cpp session.cpp settings.cpp shelf.cpp
            startup.cpp thread_api.cpp worker.cpp
    NOT_LINUX engines_suspend.cpp)
set_property(SOURCE agent/api.cpp APPEND PROPERTY
    COMPILE_DEFINITIONS SONDE_VERSION="${PROJECT_VERSION}")
sonde_layer(preload USES agent
    SOURCES start_macos.cpp
    LINUX interposers_linux.cpp next.cpp signals_linux.cpp start_linux.cpp)
sonde_layer(allocation USES agent
    SOURCES dynamic_linux.cpp dynamic_macos.cpp dynamic_windows.cpp dynamic_withdrawal_linux.cpp
            hooks_windows.cpp static_linux.cpp static_windows.cpp
    NOT_LINUX none_elsewhere.cpp)
# Each library takes only some of these files.
set_target_properties(sonde_allocation PROPERTIES UNITY_BUILD OFF)
if(NOT SONDE_BUILD_PUSH AND NOT SONDE_BUILD_COMMAND)
    return()
endif()

sonde_layer(http USES base
    SOURCES client_posix.cpp client_windows.cpp
    LINKS ${CMAKE_DL_LIBS})
target_include_directories(sonde_http SYSTEM PRIVATE ${CURL_INCLUDE_DIRS})
sonde_layer(push USES formats/pprof http
    SOURCES credentials.cpp delivery.cpp options.cpp part.cpp sender.cpp server.cpp split.cpp
            spool.cpp watch.cpp)
sonde_layer(pusher USES push
    SOURCES api.cpp process_posix.cpp process_windows.cpp pusher.cpp)
if(NOT SONDE_BUILD_COMMAND)
    return()
endif()

set(llvm_sources llvm_absent.cpp)
if(NOT WIN32)
    list(APPEND llvm_sources pdb_absent.cpp)
endif()
if(SONDE_WITH_LLVM)
    set(llvm_sources llvm_debug_info.cpp llvm_disassembler.cpp)
endif()
sonde_layer(symbols USES http names
    SOURCES ${llvm_sources} add_lines.cpp breakpad.cpp by_path.cpp cache.cpp demangle.cpp
            downloads.cpp finder.cpp isolation_linux.cpp kernel_symbols.cpp library_files.cpp
            line_table.cpp nt_symbol_path.cpp pdb_windows.cpp resolve.cpp source_roots.cpp
            symbolizer.cpp
    LINUX dwarf.cpp dwarf_names.cpp mini_debug_info.cpp
    NOT_LINUX elf_absent.cpp isolation_absent.cpp
    LINKS ${sonde_debug_libraries} $<$<BOOL:${SONDE_WITH_LLVM}>:sonde_llvm>)
sonde_layer(record USES side_files engines/etw engines/perf engines/signal engines/suspend
                        formats/catalog formats/etl formats/perf_data formats/snapshot push symbols
    SOURCES background_linux.cpp cgroup_linux.cpp command.cpp command_posix.cpp command_windows.cpp
            doctor.cpp doctor_linux.cpp engine_choice.cpp engine_choice_linux.cpp
            engine_choice_macos.cpp engine_choice_windows.cpp etw_capture_windows.cpp finish.cpp
            finisher.cpp journal_file.cpp launch_line_windows.cpp launched.cpp loading.cpp
            perf_data_import_linux.cpp period_files.cpp preload_capture.cpp preloading_linux.cpp
            preloading_macos.cpp preloading_posix.cpp preloading_windows.cpp pushing.cpp
            recording.cpp rotation.cpp running.cpp signals_linux.cpp signals_macos.cpp
            signals_posix.cpp signals_windows.cpp snapshot.cpp supervisor.cpp
    LINUX handover.cpp perf_access.cpp perf_capture.cpp
    NOT_LINUX background_thread.cpp cgroup_absent.cpp doctor_plain.cpp perf_data_import_absent.cpp)
sonde_layer(diff USES formats/svg
    SOURCES comparison.cpp noise.cpp reports.cpp)
sonde_layer(serve USES record
    SOURCES desktop_posix.cpp desktop_windows.cpp http.cpp listener.cpp listener_posix.cpp
            listener_windows.cpp server.cpp symbol_api.cpp
    LINKS $<$<BOOL:${WIN32}>:ws2_32>)
sonde_layer(stat USES record
    LINUX counters.cpp events.cpp reports.cpp runs.cpp)
sonde_layer(cli USES diff serve stat
    SOURCES completions.cpp console.cpp continuous_flags.cpp diff.cpp doctor.cpp import.cpp load.cpp
            main.cpp manual.cpp pattern.cpp push.cpp record.cpp report.cpp selection.cpp
            shared_options.cpp snapshot.cpp stat_linux.cpp subcommand.cpp terminal_posix.cpp
            terminal_windows.cpp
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
