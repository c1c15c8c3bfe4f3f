include(CMakePackageConfigHelpers)

install(TARGETS sonde)
install(TARGETS ${sonde_libraries} EXPORT sonde)
install(FILES include/sonde/sonde.h include/sonde/sonde.hpp include/sonde/result.hpp
    DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/sonde)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/sonde)
install(EXPORT sonde NAMESPACE sonde:: FILE sonde-config.cmake DESTINATION ${package_folder})
# Every later release serves programs that were written for an earlier one.
write_basic_package_version_file(sonde-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/sonde-config-version.cmake DESTINATION ${package_folder})

# Relative to the file itself, so that it holds for any --prefix.
file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/sonde.pc.in sonde.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/sonde.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
