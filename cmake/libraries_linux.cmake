# Sets `result` to the functions that headers in src/ list as X(name).
function(sonde_listed_functions result)
    list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/src/)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
    foreach(header IN LISTS ARGN)
        file(READ ${header} text)
        string(REGEX MATCHALL " X\\([A-Za-z0-9_]+" names "${text}")
        list(TRANSFORM names REPLACE " X\\(" "")
        list(APPEND all ${names})
    endforeach()
    set(${result} ${all} PARENT_SCOPE)
endfunction()

# Sets `result` to one option of the linker for each name, in which \0 stands for the name.
function(sonde_linker_options result pattern)
    list(TRANSFORM ARGN REPLACE ".+" "${pattern}")
    list(JOIN ARGN , joined)
    set(${result} ${joined} PARENT_SCOPE)
endfunction()

sonde_listed_functions(allocation_functions lib/heap/functions.hpp)
sonde_listed_functions(interposed_functions lib/interposers/functions.hpp in_process/signals/wait_interposers.hpp)

# The preloaded libraries export the interposers under libc's names.
sonde_linker_options(interposer_names "--defsym=\\0=interposed_\\0" ${interposed_functions})
set(exports "sonde_*" __asan_default_options ${interposed_functions})
file(CONFIGURE OUTPUT preload.map CONTENT "{ global: ${exports}; local: *; };")
# src/lib/heap/operator_versions.hpp says why the operators have versions. The other functions
# must have none, so this map can only list what is hidden.
set(operators ${allocation_functions})
list(FILTER operators INCLUDE REGEX "^_Z")
file(CONFIGURE OUTPUT heap.map CONTENT
    "GLIBCXX_3.4 { global: ${operators}; local: _Z*; __wrap_*; interposed_*; }; CXXABI_1.3.9 {}; CXXABI_1.3.11 {};")

# What a program gives the linker for the static libraries. A program with -static has no loader
# whose tables libsonde could change.
set(wrapped_functions ${interposed_functions})
list(REMOVE_ITEM wrapped_functions initgroups)
sonde_linker_options(sonde_wraps "--wrap=\\0" ${wrapped_functions})
string(PREPEND sonde_wraps --undefined=sonde_wrapped_functions,)
sonde_linker_options(sonde_heap_wraps "--wrap=\\0" ${allocation_functions})
# Without this, a program that allocates only through libc would leave the library out.
string(PREPEND sonde_heap_wraps --undefined=__wrap_malloc,)

# The libraries' own calls go to their own heap.
set(own_heap_functions ${allocation_functions})
list(FILTER own_heap_functions EXCLUDE REGEX "map")
sonde_linker_options(own_heap_wraps "--wrap=\\0" ${own_heap_functions})

# Links a library that sonde_library has made.
function(sonde_link_library target type folders exports)
    if(type STREQUAL "STATIC")
        return()
    endif()
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:sonde_ceil>)
    if("lib_push" IN_LIST folders)
        # Its exit and fork handlers keep it loaded.
        target_link_libraries(${target} PRIVATE ZLIB::ZLIB -static-libstdc++ -static-libgcc)
        target_link_options(${target} PRIVATE
            LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/lib/core/exports.map,--gc-sections,--as-needed,-z,nodelete,-z,defs)
        return()
    endif()
    # The link fails if it allocates with a function that its own heap does not provide.
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:sonde_own_heap>)
    target_link_options(${target} PRIVATE LINKER:${own_heap_wraps})
    if("lib_preload" IN_LIST folders)
        target_link_options(${target} PRIVATE LINKER:${interposer_names})
    endif()
    set_target_properties(${target} PROPERTIES LINK_DEPENDS ${exports})
    # Named one by one, since the compiler's own list would add libm for code that is left out.
    target_link_libraries(${target} PRIVATE ZLIB::ZLIB -nodefaultlibs -l:libstdc++.a gcc gcc_eh c)
    # It is never unloaded: its signal handler and its threads' destructors may still be called.
    target_link_options(${target} PRIVATE
        LINKER:--version-script=${exports},--gc-sections,--as-needed,-z,now,-z,nodelete,-z,defs)
endfunction()

add_library(sonde_own_heap OBJECT src/lib/core/host/own_heap_linux.cpp)
target_link_libraries(sonde_own_heap PRIVATE sonde_options)
add_library(sonde_ceil OBJECT src/lib/core/host/ceil_linux.cpp)
target_link_libraries(sonde_ceil PRIVATE sonde_options)

include(cmake/sealed_library.cmake)
sonde_sealed_library(libsonde_static sonde)
set_target_properties(libsonde_static PROPERTIES EXPORT_NAME static)
sonde_library(libsonde_perf STATIC sonde-perf perf)
set_target_properties(libsonde_perf PROPERTIES EXPORT_NAME perf)
target_compile_features(libsonde_perf INTERFACE cxx_std_20)
set(sonde_libraries libsonde_static libsonde_perf)
# A sanitized library could be loaded only by a sanitized program.
if(NOT SONDE_SANITIZE)
    sonde_library(libsonde SHARED sonde lib_linked EXPORTS ${PROJECT_SOURCE_DIR}/src/lib/core/exports.map)
    set_target_properties(libsonde PROPERTIES EXPORT_NAME sonde VERSION ${PROJECT_VERSION} SOVERSION 0)
    sonde_library(libsonde_preload SHARED sonde-preload lib_preload
        EXPORTS ${PROJECT_BINARY_DIR}/preload.map)
    set_target_properties(libsonde_preload PROPERTIES EXPORT_NAME preload)

    sonde_library(libsonde_heap SHARED sonde-heap lib_preload
        EXPORTS ${PROJECT_BINARY_DIR}/heap.map ALLOCATION dynamic)
    set_target_properties(libsonde_heap PROPERTIES EXPORT_NAME heap VERSION ${PROJECT_VERSION} SOVERSION 0)
    target_link_options(libsonde_heap PRIVATE LINKER:-z,initfirst,-z,separate-code,--exclude-libs,ALL)
    sonde_sealed_library(libsonde_heap_static sonde-heap HEAP)
    set_target_properties(libsonde_heap_static PROPERTIES EXPORT_NAME heap_static)
    list(APPEND sonde_libraries libsonde libsonde_preload libsonde_heap libsonde_heap_static)
endif()
