cmake_minimum_required(VERSION 3.25)
project(sonde VERSION 0.1.0 LANGUAGES CXX)

option(SONDE_WITH_LLVM "Use LLVM 19 for PDB, dSYM, .dwp, MSVC's and Rust's v0 names, and disassembly" ON)
option(SONDE_BUILD_TESTS "Build the tests" OFF)
option(SONDE_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(SONDE_SANITIZE "Build with ASan and UBSan, and build the fuzz targets (Clang)" OFF)
option(SONDE_WERROR "Treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Compiling a folder as one file takes less than half the time.
option(CMAKE_UNITY_BUILD "Compile each folder as one file" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/layers.cmake)
add_subdirectory(src)
include(cmake/libraries.cmake)
include(cmake/install.cmake)


if(SONDE_BUILD_TESTS AND WIN32)
    # The tests themselves are those of the host's build, which run these under Wine.
    add_executable(sonde-fake-etw src/cli/start_windows.cpp tests/tools/fake_etw_windows.cpp)
    target_link_libraries(sonde-fake-etw PRIVATE sonde_cli)
elseif(SONDE_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
if(SONDE_BUILD_BENCHMARKS)
    add_subdirectory(bench)
endif()
