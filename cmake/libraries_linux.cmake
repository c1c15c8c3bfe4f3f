# What libsonde-heap stands in front of.
set(function_list ${PROJECT_SOURCE_DIR}/src/allocation/functions.hpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${function_list} src/preload/exports.map)
file(READ ${function_list} text)
string(REGEX MATCHALL " X\\([A-Za-z0-9_]+" allocation_functions "${text}")
list(TRANSFORM allocation_functions REPLACE " X\\(" "")
list(TRANSFORM allocation_functions PREPEND --wrap= OUTPUT_VARIABLE wraps)
list(JOIN wraps , sonde_wraps)

# With -static-libstdc++, the link takes its operator new in place of the runtime's. It then needs
# these of the program's to fail as that would.
set(sonde_failing_new _ZSt17__throw_bad_allocv _ZSt15get_new_handlerv)
list(TRANSFORM sonde_failing_new REPLACE ".+" "--undefined=\\0,--export-dynamic-symbol=\\0")
list(JOIN sonde_failing_new , sonde_failing_new)

file(READ src/preload/exports.map exports)
string(REPLACE "local:" "    ${allocation_functions};\n    local:" exports "${exports}")
file(CONFIGURE OUTPUT heap.map CONTENT "${exports}" @ONLY)

# Links a library that sonde_library has made.
function(sonde_link_library target type folders exports)
    if(type STREQUAL "STATIC")
        if("base" IN_LIST folders)
            target_link_libraries(${target} INTERFACE z stdc++ m)
        endif()
        return()
    endif()
    if("pusher" IN_LIST folders)
        # Its exit and fork handlers keep it loaded.
        target_link_libraries(${target} PRIVATE ZLIB::ZLIB -static-libstdc++ -static-libgcc)
        target_link_options(${target} PRIVATE
            LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/agent/exports.map,--gc-sections,--as-needed,-z,nodelete,-z,defs)
        return()
    endif()
    # Its own calls go to its own heap. The link fails if it makes one that is not provided there.
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:sonde_own_heap>)
    set(own_wraps ${wraps})
    list(FILTER own_wraps EXCLUDE REGEX "map")
    list(JOIN own_wraps , own_wraps)
    target_link_options(${target} PRIVATE LINKER:${own_wraps})
    set_target_properties(${target} PROPERTIES LINK_DEPENDS ${exports})
    # Named one by one, since the compiler's own list would add libm for code that is left out.
    target_link_libraries(${target} PRIVATE ZLIB::ZLIB -nodefaultlibs -l:libstdc++.a gcc gcc_eh c)
    # It is never unloaded: its signal handler and its threads' destructors may still be called.
    target_link_options(${target} PRIVATE
        LINKER:--version-script=${exports},--gc-sections,--as-needed,-z,now,-z,nodelete,-z,defs)
endfunction()

add_library(sonde_own_heap OBJECT src/agent/own_heap_linux.cpp)
target_link_libraries(sonde_own_heap PRIVATE sonde_options)

sonde_library(libsonde_static STATIC sonde agent)
set_target_properties(libsonde_static PROPERTIES EXPORT_NAME static)
sonde_library(libsonde_perf STATIC sonde-perf perf)
set_target_properties(libsonde_perf PROPERTIES EXPORT_NAME perf)
target_compile_features(libsonde_perf INTERFACE cxx_std_20)
set(sonde_libraries libsonde_static libsonde_perf)
# A sanitized library could be loaded only by a sanitized program.
if(NOT SONDE_SANITIZE)
    sonde_library(libsonde SHARED sonde agent EXPORTS ${PROJECT_SOURCE_DIR}/src/agent/exports.map)
    set_target_properties(libsonde PROPERTIES EXPORT_NAME sonde VERSION ${PROJECT_VERSION} SOVERSION 0)
    sonde_library(libsonde_preload SHARED sonde-preload preload
        EXPORTS ${PROJECT_SOURCE_DIR}/src/preload/exports.map)
    set_target_properties(libsonde_preload PROPERTIES EXPORT_NAME preload)

    sonde_library(libsonde_heap SHARED sonde-heap preload
        EXPORTS ${PROJECT_BINARY_DIR}/heap.map ALLOCATION dynamic)
    set_target_properties(libsonde_heap PROPERTIES EXPORT_NAME heap VERSION ${PROJECT_VERSION} SOVERSION 0)
    target_link_options(libsonde_heap PRIVATE LINKER:-z,initfirst,-z,separate-code
        INTERFACE LINKER:${sonde_failing_new})
    sonde_library(libsonde_heap_static STATIC sonde-heap agent ALLOCATION static)
    set_target_properties(libsonde_heap_static PROPERTIES EXPORT_NAME heap_static)
    # Without the first, a program that allocates only through libc would leave the object out.
    target_link_options(libsonde_heap_static INTERFACE LINKER:--undefined=__wrap_malloc,${sonde_wraps})
    list(APPEND sonde_libraries libsonde libsonde_preload libsonde_heap libsonde_heap_static)
endif()
