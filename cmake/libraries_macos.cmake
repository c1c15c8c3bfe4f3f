# Links a library that sonde_library has made. Only what the header declares is visible.
function(sonde_link_library target type folders exports)
    if(type STREQUAL "STATIC")
        target_link_libraries(${target} INTERFACE z c++)
    else()
        target_link_libraries(${target} PRIVATE sonde_options ZLIB::ZLIB)
    endif()
endfunction()

sonde_library(libsonde SHARED sonde lib_core ALLOCATION none)
set_target_properties(libsonde PROPERTIES EXPORT_NAME sonde VERSION ${PROJECT_VERSION} SOVERSION 0)
sonde_library(libsonde_static STATIC sonde lib_core ALLOCATION none)
set_target_properties(libsonde_static PROPERTIES EXPORT_NAME static)
sonde_library(libsonde_preload SHARED sonde-preload lib_preload ALLOCATION none)
set_target_properties(libsonde_preload PROPERTIES EXPORT_NAME preload)
# dyld takes interposers only from a dylib, so there is no static one.
sonde_library(libsonde_heap SHARED sonde-heap lib_preload ALLOCATION dynamic)
set_target_properties(libsonde_heap PROPERTIES EXPORT_NAME heap VERSION ${PROJECT_VERSION} SOVERSION 0)
set(sonde_libraries libsonde libsonde_static libsonde_preload libsonde_heap)
