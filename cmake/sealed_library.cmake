# The static libraries on Linux. Each is linked into one object beforehand, with its own heap and its
# own copy of the C++ runtime, and all symbols but the public ones are then made local. So its threads
# never call the host's allocator, and it shares no template or inline function with the host.

add_library(sonde_wrapped OBJECT src/lib/linked/wrapped.cpp)
target_link_libraries(sonde_wrapped PRIVATE sonde_options)

set(api_header ${PROJECT_SOURCE_DIR}/include/sonde/sonde.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${api_header})
file(STRINGS ${api_header} declarations REGEX "^SONDE_API")
string(REGEX MATCHALL "sonde_[a-z_]+\\(" api_functions "${declarations}")
list(TRANSFORM api_functions REPLACE "\\(" "")

# sonde_sealed_library(TARGET FILE_NAME [HEAP])
function(sonde_sealed_library target name)
    cmake_parse_arguments(PARSE_ARGV 2 arg "HEAP" "" "")
    sonde_objects_of(lib_linked objects)
    list(TRANSFORM objects REPLACE ".+" "$<FILTER:\\0,EXCLUDE,[.][gp]ch>")
    list(APPEND objects $<TARGET_OBJECTS:sonde_own_heap>)
    set(wraps ${sonde_wraps})
    list(TRANSFORM interposed_functions PREPEND interposed_ OUTPUT_VARIABLE roots)
    list(APPEND roots ${api_functions})
    if(arg_HEAP)
        set(allocation "$<FILTER:$<TARGET_OBJECTS:sonde_lib_heap>,INCLUDE,lib/heap/static_>")
        string(APPEND wraps ,${sonde_heap_wraps})
        list(TRANSFORM allocation_functions PREPEND __wrap_ OUTPUT_VARIABLE wrappers)
        list(APPEND roots ${wrappers})
    endif()
    sonde_linker_options(roots "--undefined=\\0" ${roots})
    list(TRANSFORM wrapped_functions REPLACE ".+" "--redefine-sym=interposed_\\0=__wrap_\\0"
        OUTPUT_VARIABLE as_wrappers)

    set(sealed ${PROJECT_BINARY_DIR}/${name}.o)
    set(link ${CMAKE_CXX_COMPILER} -r -nostdlib)
    if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
        list(APPEND link -flinker-output=nolto-rel)
    endif()
    add_custom_command(OUTPUT ${sealed} VERBATIM COMMAND_EXPAND_LISTS COMMENT "Sealing lib${name}.a"
        COMMAND ${link} -o ${sealed}.1 ${objects} -Wl,${own_heap_wraps} -l:libstdc++.a
        # The wrappers of its own heap have the names of those that count the host's allocations.
        COMMAND ${CMAKE_OBJCOPY} --wildcard --localize-symbol=__wrap_* ${sealed}.1
        COMMAND ${link} -o ${sealed}.2 ${sealed}.1 ${allocation}
                -Wl,--force-group-allocation,--gc-sections,${roots}
        # objcopy makes a unique symbol of C++ local only once it is weak. The wrappers are weak so
        # that a program which wraps one of those functions for itself still links. libgcc has one
        # for pthread_create, which mold would prefer to a weak one.
        COMMAND ${CMAKE_OBJCOPY} --wildcard --weaken-symbol=_Z* --weaken-symbol=interposed_*
                --weaken-symbol=!interposed_pthread_create ${sealed}.2
        # The code that was left out leaves its undefined symbols behind.
        COMMAND ${CMAKE_NM} --undefined-only --format=just-symbols ${sealed}.2 > ${sealed}.1
        COMMAND ${CMAKE_OBJCOPY} --strip-unneeded-symbols=${sealed}.1 ${as_wrappers} ${sealed}.2
        COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=sonde_* --keep-global-symbol=__wrap_*
                ${sealed}.2 ${sealed}
        COMMAND ${CMAKE_COMMAND} -E rm ${sealed}.1 ${sealed}.2
        DEPENDS ${objects} ${allocation} sonde_lib_linked sonde_own_heap sonde_lib_heap)
    sonde_add_library(${target} STATIC ${name} ${sealed} $<TARGET_OBJECTS:sonde_wrapped>)
    target_link_libraries(${target} INTERFACE z stdc++ m)
    target_link_options(${target} INTERFACE LINKER:${wraps})
endfunction()
