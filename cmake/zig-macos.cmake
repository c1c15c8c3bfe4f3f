# Cross-compiles for macOS with the zig and the zlib that scripts/test installs.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR ${SONDE_CPU})
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES SONDE_CPU)
get_filename_component(tools ${CMAKE_CURRENT_LIST_DIR}/../build/tools ABSOLUTE)
set(CMAKE_CXX_COMPILER ${tools}/zig-0.15.2/bin/zig c++ -target ${SONDE_CPU}-macos.13.0)
set(CMAKE_AR llvm-ar-19 CACHE STRING "")
set(CMAKE_RANLIB llvm-ranlib-19 CACHE STRING "")
set(CMAKE_INSTALL_NAME_TOOL llvm-install-name-tool-19 CACHE STRING "")
set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
set(ZLIB_INCLUDE_DIR ${tools}/zlib-macos-${SONDE_CPU}/include CACHE PATH "")
set(ZLIB_LIBRARY ${tools}/zlib-macos-${SONDE_CPU}/lib/libz.a CACHE FILEPATH "")
# The libraries that are only headers come from the host.
set(SONDE_HOST_HEADERS /usr/include CACHE PATH "Where boost, CLI, fmt and protozero are")
