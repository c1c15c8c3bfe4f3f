# A folder may use only folders declared above it.
sonde_layer(base
    SOURCES checksum.cpp clock_posix.cpp error.cpp file_posix.cpp filter_linux.cpp folder_linux.cpp
            gzip.cpp json_writer.cpp
            replacement_posix.cpp stream.cpp text.cpp
    LINKS ZLIB::ZLIB)
sonde_layer(object USES base
    SOURCES debug_files.cpp elf.cpp go_functions.cpp identity.cpp identity_linux.cpp source.cpp
            symbol_table.cpp)
sonde_layer(unwind USES object
    SOURCES cfi_entries.cpp cfi_instructions.cpp expression.cpp image.cpp step.cpp table.cpp
            x86_64/arch.cpp)
sonde_layer(perf
    SOURCES diagnosis.cpp event.cpp kernel_linux.cpp record.cpp ring.cpp)
sonde_layer(trace USES unwind
    SOURCES address_space.cpp journal.cpp labels.cpp merge.cpp modules.cpp stack_interner.cpp system_linux.cpp
            tasks_linux.cpp tracker.cpp)
sonde_layer(side_files USES trace
    SOURCES home_linux.cpp parsers.cpp watcher.cpp)
sonde_layer(profile USES trace
    SOURCES apply_symbols.cpp builder.cpp costs.cpp filter.cpp jit_code.cpp profile.cpp stacks.cpp
            symbol_set.cpp views.cpp)
sonde_layer(names USES profile
    SOURCES demangle.cpp tables.cpp)
sonde_layer(engines/local USES trace
    SOURCES label_clock.cpp labels.cpp process_linux.cpp ring.cpp threads.cpp)
sonde_layer(engines/perf USES engines/local perf
    SOURCES attach.cpp engine.cpp events.cpp local_engine.cpp local_events.cpp merger.cpp
            translator.cpp waits.cpp)
sonde_layer(engines/suspend USES trace
    SOURCES access_linux.cpp debugger_linux.cpp engine.cpp family_linux.cpp mappings.cpp snapshot.cpp
            stack_walker.cpp targets.cpp tracee_linux_x86_64.cpp tracer_linux.cpp wait_reader.cpp)
sonde_layer(engines/signal USES engines/local
    SOURCES code_map_linux.cpp context_x86_64.cpp engine.cpp handler.cpp memory_linux.cpp roster.cpp
            sampler.cpp timers.cpp)
sonde_layer(formats/collapsed USES profile
    SOURCES writer.cpp)
sonde_layer(formats/firefox USES profile
    SOURCES json_tree.cpp reader.cpp writer.cpp)
sonde_layer(formats/pprof USES profile
    SOURCES comments.cpp reader.cpp writer.cpp)
sonde_layer(formats/text USES profile
    SOURCES groups.cpp page.cpp summary.cpp tables.cpp trees.cpp)
sonde_layer(formats/snapshot USES profile
    SOURCES writer.cpp)
sonde_layer(formats/catalog USES formats/collapsed formats/firefox formats/pprof formats/text
    SOURCES catalog.cpp)
sonde_layer(agent USES engines/perf engines/signal formats/catalog names
    SOURCES api.cpp control.cpp journal.cpp markers.cpp own_thread_linux.cpp period.cpp sampling.cpp
            session.cpp settings.cpp shelf.cpp thread_api.cpp worker.cpp)
sonde_layer(preload USES agent
    SOURCES environment.cpp interposers_linux.cpp next.cpp signals_linux.cpp start_linux.cpp)
sonde_layer(symbols USES names
    SOURCES cache_posix.cpp demangle.cpp dwarf.cpp dwarf_names.cpp isolation_linux.cpp
            kernel_symbols.cpp library_files.cpp line_table.cpp mini_debug_info.cpp resolve.cpp
            symbolizer.cpp
    LINKS PkgConfig::LIBDW LibLZMA::LibLZMA $<$<BOOL:${SONDE_WITH_LLVM}>:sonde_llvm>)
sonde_layer(record USES side_files engines/perf engines/signal engines/suspend formats/catalog
                        formats/snapshot symbols
    SOURCES cgroup_linux.cpp command_linux.cpp doctor_linux.cpp engine_choice.cpp finish.cpp
            journal_file.cpp launched.cpp perf_capture.cpp preloading_linux.cpp recording.cpp
            running.cpp signal_capture.cpp signals_linux.cpp snapshot.cpp supervisor.cpp)
sonde_layer(cli USES record
    SOURCES console_posix.cpp doctor.cpp pattern.cpp record.cpp report.cpp selection.cpp snapshot.cpp)

add_executable(sonde cli/main.cpp)
target_link_libraries(sonde PRIVATE sonde_cli CLI11::CLI11)
file(RELATIVE_PATH lib_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(SOURCE record/preloading_linux.cpp APPEND PROPERTY
    COMPILE_DEFINITIONS SONDE_LIB_FROM_BIN="${lib_from_bin}")
set_property(SOURCE cli/main.cpp agent/api.cpp APPEND PROPERTY
    COMPILE_DEFINITIONS SONDE_VERSION="${PROJECT_VERSION}")
