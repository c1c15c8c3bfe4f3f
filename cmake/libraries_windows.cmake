# A DLL exports what the header declares.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/sonde/sonde.h)
file(STRINGS include/sonde/sonde.h functions REGEX "^SONDE_API ")
string(REGEX MATCHALL "sonde_[a-z_]+\\(" functions "${functions}")
string(REPLACE "(" "\n" functions ${functions})
file(CONFIGURE OUTPUT sonde.def CONTENT "EXPORTS\n${functions}")

# Links a library that sonde_library has made.
function(sonde_link_library target type folders exports)
    if(type STREQUAL "STATIC")
        target_link_libraries(${target} INTERFACE ${sonde_windows_libraries} z
            "$<$<BOOL:${MINGW}>:stdc++;pthread>")
        return()
    endif()
    target_sources(${target} PRIVATE ${PROJECT_BINARY_DIR}/sonde.def)
    target_link_libraries(${target} PRIVATE sonde_options ZLIB::ZLIB)
    set_target_properties(${target} PROPERTIES PREFIX "")
endfunction()

sonde_library(libsonde SHARED sonde agent ALLOCATION none)
set_target_properties(libsonde PROPERTIES EXPORT_NAME sonde)
sonde_library(libsonde_static STATIC sonde-static agent ALLOCATION none)
set_target_properties(libsonde_static PROPERTIES EXPORT_NAME static)
sonde_library(libsonde_heap SHARED sonde-heap agent ALLOCATION hooks|dynamic)
set_target_properties(libsonde_heap PROPERTIES EXPORT_NAME heap)
sonde_library(libsonde_heap_static STATIC sonde-heap-static agent ALLOCATION hooks|static)
set_target_properties(libsonde_heap_static PROPERTIES EXPORT_NAME heap_static)
set(sonde_libraries libsonde libsonde_static libsonde_heap libsonde_heap_static)
