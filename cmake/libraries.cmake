# The libraries. Each holds the objects of all the layers that it uses, so that none of those is
# installed.

# sonde_library(TARGET SHARED|STATIC FILE_NAME LAYER [EXPORTS map] [ALLOCATION regex])
function(sonde_library target type name layer)
    cmake_parse_arguments(PARSE_ARGV 4 arg "" "EXPORTS;ALLOCATION" "")
    get_target_property(folders sonde_${layer} SONDE_FOLDERS)
    list(TRANSFORM folders REPLACE "/" "_")
    list(TRANSFORM folders REPLACE ".+" "$<TARGET_OBJECTS:sonde_\\0>" OUTPUT_VARIABLE objects)
    if(arg_ALLOCATION)
        list(APPEND objects "$<FILTER:$<TARGET_OBJECTS:sonde_allocation>,INCLUDE,allocation/(${arg_ALLOCATION})_>")
    endif()
    add_library(${target} ${type} ${objects})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} LINKER_LANGUAGE CXX
        ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
    target_include_directories(${target} INTERFACE
        $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    sonde_link_library(${target} ${type} "${folders}" "${arg_EXPORTS}")
endfunction()

if(WIN32)
    include(cmake/libraries_windows.cmake)
elseif(APPLE)
    include(cmake/libraries_macos.cmake)
else()
    include(cmake/libraries_linux.cmake)
endif()
if(SONDE_BUILD_PUSH AND NOT SONDE_SANITIZE)
    # It links no libsonde, so that a program can have it beside any of them.
    sonde_library(libsonde_push SHARED sonde-push pusher)
    set_target_properties(libsonde_push PROPERTIES EXPORT_NAME push)
    if(NOT WIN32)
        set_target_properties(libsonde_push PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
    endif()
    list(APPEND sonde_libraries libsonde_push)
endif()

foreach(library IN LISTS sonde_libraries)
    get_target_property(name ${library} EXPORT_NAME)
    add_library(sonde::${name} ALIAS ${library})
endforeach()
if(SONDE_BUILD_COMMAND)
    add_dependencies(sonde ${sonde_libraries})
endif()
