# libsonde, shared and static, and libsonde-preload.so. Each holds the objects of all the layers that
# it uses, so that none of those is installed.
function(sonde_library target type name layer)
    get_target_property(folders sonde_${layer} SONDE_FOLDERS)
    list(TRANSFORM folders REPLACE "/" "_")
    list(TRANSFORM folders REPLACE ".+" "$<TARGET_OBJECTS:sonde_\\0>" OUTPUT_VARIABLE objects)
    add_library(${target} ${type} ${objects})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} LINKER_LANGUAGE CXX
        ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
    target_include_directories(${target} INTERFACE
        $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    if(type STREQUAL "STATIC")
        target_link_libraries(${target} INTERFACE z stdc++ m)
        return()
    endif()
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:sonde_own_heap>)
    target_link_options(${target} PRIVATE LINKER:--wrap=malloc,--wrap=realloc,--wrap=free)
    set(exports ${PROJECT_SOURCE_DIR}/src/${layer}/exports.map)
    set_target_properties(${target} PROPERTIES LINK_DEPENDS ${exports})
    # Named one by one, since the compiler's own list would add libm for code that is left out.
    target_link_libraries(${target} PRIVATE ZLIB::ZLIB -nodefaultlibs -l:libstdc++.a gcc gcc_eh c)
    # It is never unloaded: its signal handler and its threads' destructors may still be called.
    target_link_options(${target} PRIVATE 
        LINKER:--version-script=${exports},--gc-sections,--as-needed,-z,now,-z,nodelete,-z,defs)
endfunction()

add_library(sonde_own_heap OBJECT src/agent/heap_linux.cpp)
target_link_libraries(sonde_own_heap PRIVATE sonde_options)

sonde_library(libsonde_static STATIC sonde agent)
set_target_properties(libsonde_static PROPERTIES EXPORT_NAME static)
set(sonde_libraries libsonde_static)
# A sanitized library could be loaded only by a sanitized program.
if(NOT SONDE_SANITIZE)
    sonde_library(libsonde SHARED sonde agent)
    set_target_properties(libsonde PROPERTIES EXPORT_NAME sonde VERSION ${PROJECT_VERSION} SOVERSION 0)
    sonde_library(libsonde_preload SHARED sonde-preload preload)
    set_target_properties(libsonde_preload PROPERTIES EXPORT_NAME preload)
    list(APPEND sonde_libraries libsonde libsonde_preload)
endif()
add_dependencies(sonde ${sonde_libraries})
