# Cross-compiles for Linux on arm64, against the packages that scripts/test unpacks.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
get_filename_component(packages ${CMAKE_CURRENT_LIST_DIR}/../build/tools/arm64 ABSOLUTE)
set(CMAKE_SYSROOT ${packages})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${packages})
set(ENV{PKG_CONFIG_LIBDIR} ${packages}/usr/lib/aarch64-linux-gnu/pkgconfig)
# The libraries that are only headers come from the host.
set(SONDE_HOST_HEADERS /usr/include CACHE PATH "Where boost, CLI, fmt and protozero are")
