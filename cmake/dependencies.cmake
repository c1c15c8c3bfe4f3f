add_library(sonde_options INTERFACE)
add_library(sonde_cli11 INTERFACE)
if(SONDE_HOST_HEADERS)
    # Links to only these, since the rest of the host's headers would hide the target's.
    set(borrowed ${PROJECT_BINARY_DIR}/borrowed)
    file(MAKE_DIRECTORY ${borrowed})
    foreach(name boost CLI fmt protozero)
        file(CREATE_LINK ${SONDE_HOST_HEADERS}/${name} ${borrowed}/${name} SYMBOLIC)
    endforeach()
    target_include_directories(sonde_options SYSTEM INTERFACE ${borrowed})
else()
    find_package(Boost 1.81 REQUIRED CONFIG)
    # Only the headers: src/base/text.cpp compiles fmt once, so nothing needs libfmt at run time.
    find_path(SONDE_FMT_INCLUDE fmt/core.h REQUIRED)
    find_path(SONDE_PROTOZERO_INCLUDE protozero/pbf_reader.hpp REQUIRED)
    target_include_directories(sonde_options SYSTEM INTERFACE
        ${SONDE_FMT_INCLUDE} ${SONDE_PROTOZERO_INCLUDE})
    target_link_libraries(sonde_options INTERFACE Boost::headers)
    if(SONDE_BUILD_COMMAND)
        find_package(CLI11 REQUIRED)
        target_link_libraries(sonde_cli11 INTERFACE CLI11::CLI11)
    endif()
endif()
if(NOT SONDE_BUILD_COMMAND)
    set(SONDE_WITH_LLVM OFF)
endif()

if(WIN32)
    # The programs and the DLLs need only what Windows has.
    set(ZLIB_USE_STATIC_LIBS ON)
    set(SONDE_WITH_LLVM OFF)
    set(sonde_windows_libraries advapi32 synchronization)
    target_link_libraries(sonde_options INTERFACE ${sonde_windows_libraries})
    target_compile_definitions(sonde_options INTERFACE
        _WIN32_WINNT=0x0A00 WIN32_LEAN_AND_MEAN NOMINMAX NOGDI _CRT_SECURE_NO_WARNINGS)
elseif(APPLE)
    # The SDK has libcurl's headers.
    if(SONDE_HOST_HEADERS)
        file(GLOB curl_headers ${SONDE_HOST_HEADERS}/*/curl)
        list(GET curl_headers 0 curl_headers)
        file(CREATE_LINK ${curl_headers} ${borrowed}/curl SYMBOLIC)
    endif()
    if(SONDE_WITH_LLVM)
        find_library(SONDE_ZSTD zstd REQUIRED)
    endif()
else()
    if(SONDE_BUILD_COMMAND OR SONDE_BUILD_PUSH)
        # Only the headers: libcurl is loaded when it is first needed.
        find_package(CURL 7.85 REQUIRED)
    endif()
    if(SONDE_BUILD_COMMAND)
        find_package(LibLZMA REQUIRED)
        find_library(SONDE_ZSTD zstd REQUIRED)
        # Static where there is a choice, since many machines lack it.
        find_library(SONDE_DEFLATE NAMES libdeflate.a deflate REQUIRED)
        set(sonde_debug_libraries LibLZMA::LibLZMA ${SONDE_ZSTD} ${SONDE_DEFLATE})
        # Static too, so that only `sonde top` needs anything of ncurses: its terminal descriptions.
        find_library(SONDE_CURSES NAMES libncursesw.a ncursesw REQUIRED)
        find_library(SONDE_TERMINFO NAMES libtinfow.a libtinfo.a tinfow tinfo ncursesw REQUIRED)
        set(sonde_curses_libraries ${SONDE_CURSES} ${SONDE_TERMINFO} ${CMAKE_DL_LIBS})
    endif()
endif()
find_package(ZLIB REQUIRED)

if(NOT SONDE_BUILD_COMMAND OR NOT LINUX)
    set(SONDE_WITH_BPF OFF)
endif()
if(SONDE_WITH_BPF)
    find_program(SONDE_BPF_CLANG NAMES clang-19 clang REQUIRED)
    find_path(SONDE_BPF_INCLUDE bpf/libbpf.h REQUIRED)
    # Static where there is a choice, since few machines have a libbpf of version 1.
    find_library(SONDE_BPF NAMES libbpf.a bpf REQUIRED)
    find_library(SONDE_ELF elf REQUIRED)
    set(sonde_bpf_libraries ${SONDE_BPF} ${SONDE_ELF} ZLIB::ZLIB)
endif()

if(SONDE_WITH_LLVM)
    # LLVM's own CMake package wants every library that LLVM was built with; these parts need two.
    find_program(SONDE_LLVM_CONFIG NAMES llvm-config-19 llvm-config REQUIRED)
    execute_process(COMMAND ${SONDE_LLVM_CONFIG} --link-static --includedir --libfiles
            debuginfopdb demangle x86desc x86disassembler aarch64desc aarch64disassembler
        OUTPUT_VARIABLE llvm_paths COMMAND_ERROR_IS_FATAL ANY)
    separate_arguments(llvm_paths UNIX_COMMAND "${llvm_paths}")
    list(POP_FRONT llvm_paths llvm_include)
    add_library(sonde_llvm INTERFACE)
    target_include_directories(sonde_llvm SYSTEM INTERFACE ${llvm_include})
    target_link_libraries(sonde_llvm INTERFACE ${llvm_paths} ZLIB::ZLIB ${SONDE_ZSTD})
endif()

target_include_directories(sonde_options INTERFACE
    ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
if(MSVC)
    # The last is about the attributes of other compilers.
    target_compile_options(sonde_options INTERFACE /permissive- /utf-8 /bigobj /Zc:preprocessor /wd5030)
else()
    target_compile_options(sonde_options INTERFACE
        -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers
        # Clang blames std::stable_sort for what libstdc++ 12 does within it.
        $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations> $<$<BOOL:${SONDE_WERROR}>:-Werror>)
endif()
if(MINGW)
    # GNU's extensions would keep MSVC out.
    target_compile_options(sonde_options INTERFACE -Wpedantic)
    target_link_options(sonde_options INTERFACE -static -Wl,--build-id)
elseif(APPLE)
    # Some classes have members that only their code for Linux uses.
    target_compile_options(sonde_options INTERFACE -Wno-unused-private-field)
    target_link_options(sonde_options INTERFACE -Wl,-dead_strip)
elseif(NOT WIN32)
    # A lazily bound call would take the loader's lock inside a signal handler.
    target_compile_options(sonde_options INTERFACE -fno-plt -ffunction-sections -fdata-sections)
    target_link_options(sonde_options INTERFACE -Wl,--gc-sections)
endif()
target_compile_definitions(sonde_options INTERFACE $<$<BOOL:${SONDE_WITH_LLVM}>:SONDE_WITH_LLVM>)
if(SONDE_SANITIZE)
    target_compile_definitions(sonde_options INTERFACE _GLIBCXX_ASSERTIONS)
    target_compile_options(sonde_options INTERFACE
        -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all
        -fno-sanitize-coverage=trace-cmp
        # This check needs a pipe, and so fails in the tests that leave no descriptor.
        -fno-sanitize=vptr)
    target_link_options(sonde_options INTERFACE -fsanitize=address,undefined)
endif()
