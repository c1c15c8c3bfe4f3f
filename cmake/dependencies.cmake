find_package(Boost 1.81 REQUIRED CONFIG)
find_package(CLI11 REQUIRED)
# Only the headers: libcurl is loaded when a symbol server is first asked.
find_package(CURL 7.85 REQUIRED)
find_package(LibLZMA REQUIRED)
find_package(ZLIB REQUIRED)
find_library(SONDE_ZSTD zstd REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw libelf)
# Only the headers: src/base/text.cpp compiles fmt once, so nothing needs libfmt at run time.
find_path(SONDE_FMT_INCLUDE fmt/core.h REQUIRED)
find_path(SONDE_PROTOZERO_INCLUDE protozero/pbf_reader.hpp REQUIRED)

if(SONDE_WITH_LLVM)
    # LLVM's own CMake package wants every library that LLVM was built with; these parts need two.
    find_program(SONDE_LLVM_CONFIG NAMES llvm-config-19 llvm-config REQUIRED)
    execute_process(COMMAND ${SONDE_LLVM_CONFIG} --link-static --includedir --libfiles debuginfodwarf
            debuginfopdb demangle x86desc x86disassembler aarch64desc aarch64disassembler
        OUTPUT_VARIABLE llvm_paths COMMAND_ERROR_IS_FATAL ANY)
    separate_arguments(llvm_paths UNIX_COMMAND "${llvm_paths}")
    list(POP_FRONT llvm_paths llvm_include)
    add_library(sonde_llvm INTERFACE)
    target_include_directories(sonde_llvm SYSTEM INTERFACE ${llvm_include})
    target_link_libraries(sonde_llvm INTERFACE ${llvm_paths} ZLIB::ZLIB ${SONDE_ZSTD})
endif()

add_library(sonde_options INTERFACE)
target_include_directories(sonde_options INTERFACE
    ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_include_directories(sonde_options SYSTEM INTERFACE
    ${SONDE_FMT_INCLUDE} ${SONDE_PROTOZERO_INCLUDE})
target_link_libraries(sonde_options INTERFACE Boost::headers)
target_compile_options(sonde_options INTERFACE
    -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers
    # Clang blames std::stable_sort for what libstdc++ 12 does within it.
    $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>
    # A lazily bound call would take the loader's lock inside a signal handler.
    -fno-plt -ffunction-sections -fdata-sections $<$<BOOL:${SONDE_WERROR}>:-Werror>)
target_link_options(sonde_options INTERFACE -Wl,--gc-sections)
target_compile_definitions(sonde_options INTERFACE $<$<BOOL:${SONDE_WITH_LLVM}>:SONDE_WITH_LLVM>)
if(SONDE_SANITIZE)
    target_compile_definitions(sonde_options INTERFACE _GLIBCXX_ASSERTIONS)
    target_compile_options(sonde_options INTERFACE
        -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all
        -fno-sanitize-coverage=trace-cmp)
    target_link_options(sonde_options INTERFACE -fsanitize=address,undefined)
endif()
