include(CMakePackageConfigHelpers)

install(TARGETS sonde)
install(TARGETS ${sonde_libraries} EXPORT sonde)
install(DIRECTORY include/sonde TYPE INCLUDE)

# The man page and the completions are what the command prints.
function(sonde_install_output file folder)
    set(made ${PROJECT_BINARY_DIR}/share/${file})
    add_custom_command(OUTPUT ${made} COMMAND sonde ${ARGN} > ${made} DEPENDS sonde)
    add_custom_target(print_${file} ALL DEPENDS ${made})
    install(FILES ${made} DESTINATION ${CMAKE_INSTALL_DATADIR}/${folder})
endfunction()
if(NOT CMAKE_CROSSCOMPILING)
    sonde_install_output(sonde.1 man/man1 manual)
    sonde_install_output(sonde.bash bash-completion/completions completions bash)
    sonde_install_output(_sonde zsh/site-functions completions zsh)
    sonde_install_output(sonde.fish fish/vendor_completions.d completions fish)
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/sonde)
install(EXPORT sonde NAMESPACE sonde:: FILE sonde-config.cmake DESTINATION ${package_folder})
# Every later release serves programs that were written for an earlier one.
write_basic_package_version_file(sonde-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/sonde-config-version.cmake DESTINATION ${package_folder})

# Relative to the file itself, so that it holds for any --prefix.
file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
if(WIN32)
    return()
endif()
set(described sonde sonde-heap sonde-perf)
if(APPLE)
    set(described sonde)
endif()
foreach(name IN LISTS described)
    configure_file(cmake/${name}.pc.in ${name}.pc @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()
