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
add_dependencies(sonde ${sonde_libraries})
