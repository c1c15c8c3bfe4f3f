# A folder may use only folders declared above it.
sonde_layer(base
    SOURCES checksum.cpp clock_posix.cpp error.cpp file_posix.cpp filter_linux.cpp folder_linux.cpp
            gzip.cpp json_writer.cpp lines.cpp
            replacement_posix.cpp stream.cpp text.cpp utf16.cpp
    LINKS ZLIB::ZLIB)
sonde_layer(object USES base
    SOURCES debug_files.cpp elf.cpp foreign.cpp go_functions.cpp identity.cpp identity_linux.cpp
            mach_o.cpp pdb.cpp pe.cpp source.cpp symbol_table.cpp)
sonde_layer(unwind USES object
    SOURCES cfi_entries.cpp cfi_instructions.cpp expression.cpp image.cpp step.cpp table.cpp
            x86_64/arch.cpp x86_64/pe_image.cpp)
sonde_layer(perf
    SOURCES builder.cpp counter.cpp diagnosis.cpp event.cpp fake_event.cpp fake_kernel.cpp
            fake_record.cpp instructions_x86_64.cpp kernel_linux.cpp names.cpp pmu.cpp reading.cpp
            record.cpp ring.cpp sampler.cpp split_bytes.cpp spread.cpp thread_counter.cpp words.cpp)
sonde_layer(trace USES unwind
    SOURCES address_space.cpp journal.cpp labels.cpp merge.cpp modules.cpp poisson.cpp stack_interner.cpp
            system_linux.cpp tasks_linux.cpp tracker.cpp)
sonde_layer(side_files USES trace
    SOURCES home_linux.cpp parsers.cpp watcher.cpp)
sonde_layer(profile USES trace
    SOURCES apply_symbols.cpp builder.cpp costs.cpp filter.cpp heap.cpp heap_builder.cpp
            jit_code.cpp merge.cpp profile.cpp stacks.cpp symbol_set.cpp views.cpp)
sonde_layer(names USES profile
    SOURCES demangle.cpp tables.cpp)
sonde_layer(ruby USES trace
    SOURCES binary.cpp binary_x86_64.cpp code.cpp interleave.cpp layout.cpp objects.cpp threads.cpp
            vm_capture.cpp vm_decode.cpp)
sonde_layer(engines/local USES trace
    SOURCES label_clock.cpp labels.cpp process_linux.cpp ring.cpp threads.cpp)
sonde_layer(engines/live USES engines/local
    SOURCES code_map_linux.cpp context_x86_64.cpp exchange.cpp map_keeper.cpp memory_linux.cpp)
sonde_layer(engines/perf USES engines/live perf
    SOURCES attach.cpp engine.cpp events.cpp local_engine.cpp local_events.cpp merger.cpp
            translator.cpp waits.cpp)
sonde_layer(engines/suspend USES ruby
    SOURCES access_linux.cpp debugger_linux.cpp engine.cpp family_linux.cpp mappings.cpp rubies.cpp
            snapshot.cpp stack_walker.cpp targets.cpp tracee_linux_x86_64.cpp tracer_linux.cpp wait_reader.cpp)
sonde_layer(engines/signal USES engines/live
    SOURCES engine.cpp handler.cpp roster.cpp sampler.cpp timers.cpp)
sonde_layer(engines/heap USES engines/live
    SOURCES block_set.cpp engine.cpp ledger.cpp registry.cpp sampler_linux.cpp)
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
    SOURCES backlog.cpp binaries_linux.cpp header.cpp jit_files.cpp reader.cpp replay.cpp splitter.cpp
            stacks.cpp weights.cpp
    LINKS ${SONDE_ZSTD})
sonde_layer(formats/etl USES profile
    SOURCES images.cpp log.cpp providers.cpp reader.cpp records.cpp settle.cpp xpress.cpp)
sonde_layer(formats/snapshot USES profile
    SOURCES writer.cpp)
sonde_layer(formats/catalog USES formats/callgrind formats/collapsed formats/firefox formats/html
                                 formats/jemalloc formats/pprof formats/speedscope formats/svg
    SOURCES catalog.cpp)
sonde_layer(agent USES engines/heap engines/perf engines/signal formats/catalog names
    SOURCES api.cpp control.cpp dump_signal_posix.cpp environment.cpp heap.cpp heap_api.cpp
            journal.cpp markers.cpp own_thread_linux.cpp period.cpp sampling.cpp session.cpp
            settings.cpp shelf.cpp startup_linux.cpp thread_api.cpp worker.cpp)
sonde_layer(preload USES agent
    SOURCES interposers_linux.cpp next.cpp signals_linux.cpp start_linux.cpp)
sonde_layer(allocation USES agent
    SOURCES dynamic_linux.cpp dynamic_withdrawal_linux.cpp static_linux.cpp)
set(llvm_sources llvm_absent.cpp)
if(SONDE_WITH_LLVM)
    set(llvm_sources llvm_debug_info.cpp llvm_disassembler.cpp)
endif()
sonde_layer(symbols USES names
    SOURCES add_lines.cpp breakpad.cpp by_path.cpp cache_posix.cpp demangle.cpp downloads.cpp dwarf.cpp
            dwarf_names.cpp finder.cpp http_posix.cpp isolation_linux.cpp kernel_symbols.cpp
            library_files.cpp line_table.cpp mini_debug_info.cpp nt_symbol_path.cpp resolve.cpp
            source_roots_linux.cpp symbolizer.cpp ${llvm_sources}
    LINKS PkgConfig::LIBDW LibLZMA::LibLZMA ${CMAKE_DL_LIBS} $<$<BOOL:${SONDE_WITH_LLVM}>:sonde_llvm>)
target_include_directories(sonde_symbols SYSTEM PRIVATE ${CURL_INCLUDE_DIRS})
sonde_layer(record USES side_files engines/perf engines/signal engines/suspend formats/catalog
                        formats/etl formats/perf_data formats/snapshot symbols
    SOURCES cgroup_linux.cpp command_linux.cpp doctor_linux.cpp engine_choice.cpp finish.cpp handover.cpp
            journal_file.cpp launched.cpp loading.cpp perf_access.cpp perf_capture.cpp preloading_linux.cpp
            recording.cpp running.cpp signal_capture.cpp signals_linux.cpp snapshot.cpp supervisor.cpp)
sonde_layer(diff USES formats/svg
    SOURCES comparison.cpp noise.cpp reports.cpp)
sonde_layer(serve USES record
    SOURCES desktop_linux.cpp http.cpp listener_linux.cpp server.cpp symbol_api.cpp)
sonde_layer(stat USES record
    SOURCES counters.cpp events.cpp reports.cpp runs.cpp)
sonde_layer(cli USES diff serve stat
    SOURCES completions.cpp console_posix.cpp diff.cpp doctor.cpp import.cpp load.cpp manual.cpp
            pattern.cpp record.cpp report.cpp selection.cpp shared_options.cpp snapshot.cpp stat.cpp
            subcommand.cpp)

add_executable(sonde cli/main.cpp)
target_link_libraries(sonde PRIVATE sonde_cli CLI11::CLI11)
file(RELATIVE_PATH lib_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(SOURCE record/preloading_linux.cpp APPEND PROPERTY
    COMPILE_DEFINITIONS SONDE_LIB_FROM_BIN="${lib_from_bin}")
set_property(SOURCE cli/main.cpp agent/api.cpp APPEND PROPERTY
    COMPILE_DEFINITIONS SONDE_VERSION="${PROJECT_VERSION}")
