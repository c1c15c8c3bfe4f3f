# sonde_layer(FOLDER [USES folder...] [LINKS target...] [ONLY_LINUX] [WITHOUT file...]
#             [LINUX file...] [NOT_LINUX file...] [NOT_MACOS file...])
#
# Makes the sources in src/FOLDER a static library named sonde_FOLDER (slashes become underscores).
# USES may name only folders declared earlier, and the build fails if a file includes from any other
# folder. A file whose name has _linux, _macos, _posix, _windows, _x86_64 or _aarch64 is built only
# there, and the options list the other exceptions. A folder that a system lacks is left out of USES.
function(sonde_layer folder)
    cmake_parse_arguments(PARSE_ARGV 1 arg "ONLY_LINUX" "" "USES;LINKS;WITHOUT;LINUX;NOT_LINUX;NOT_MACOS")
    set(root ${PROJECT_SOURCE_DIR}/src/${folder})
    if(LINUX OR NOT arg_ONLY_LINUX)
        file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${root} ${root}/*.cpp)
    endif()
    list(REMOVE_ITEM sources "" ${arg_WITHOUT})
    if(WIN32)
        list(FILTER sources EXCLUDE REGEX "_(linux|macos|posix)")
        list(REMOVE_ITEM sources "" ${arg_LINUX})
    elseif(APPLE)
        list(FILTER sources EXCLUDE REGEX "_(linux|windows)")
        list(REMOVE_ITEM sources "" ${arg_LINUX} ${arg_NOT_MACOS})
    else()
        list(FILTER sources EXCLUDE REGEX "_(macos|windows)")
        list(REMOVE_ITEM sources "" ${arg_NOT_LINUX})
    endif()
    if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
        list(FILTER sources EXCLUDE REGEX "_x86_64")
    else()
        list(FILTER sources EXCLUDE REGEX "_aarch64")
    endif()
    if(NOT sources)
        set(sonde_absent ${sonde_absent} ${folder} PARENT_SCOPE)
        return()
    endif()
    set(named ${arg_USES})
    list(REMOVE_ITEM arg_USES "" ${sonde_absent})
    string(REPLACE "/" "_" target "sonde_${folder}")
    list(TRANSFORM sources PREPEND ${root}/)
    add_library(${target} STATIC ${sources})
    target_link_libraries(${target} PUBLIC sonde_options PRIVATE ${arg_LINKS})

    set(allowed ${folder})
    foreach(used IN LISTS arg_USES)
        string(REPLACE "/" "_" used_target "sonde_${used}")
        if(NOT TARGET ${used_target})
            message(FATAL_ERROR "src/${folder} uses src/${used}, which is not declared before it")
        endif()
        get_target_property(inherited ${used_target} SONDE_FOLDERS)
        list(APPEND allowed ${inherited})
        target_link_libraries(${target} PUBLIC ${used_target})
    endforeach()
    list(REMOVE_DUPLICATES allowed)
    set_target_properties(${target} PROPERTIES SONDE_FOLDERS "${allowed}")

    if(folder STREQUAL "base")
        target_precompile_headers(${target} PRIVATE
            <algorithm> <array> <functional> <memory> <optional> <span> <string> <variant> <vector>
            <boost/unordered/unordered_flat_map.hpp> <boost/unordered/unordered_flat_set.hpp>)
    elseif("base" IN_LIST allowed)
        target_precompile_headers(${target} REUSE_FROM sonde_base)
    endif()

    # The headers of all systems are checked.
    list(APPEND allowed ${named})
    file(GLOB headers ${root}/*.hpp)
    list(JOIN allowed "|" pattern)
    list(JOIN headers "|" header_list)
    list(JOIN sources "|" source_list)
    set(stamp ${CMAKE_CURRENT_BINARY_DIR}/${target}.layers)
    add_custom_command(OUTPUT ${stamp} VERBATIM COMMENT "Checking the includes of src/${folder}"
        COMMAND ${CMAKE_COMMAND} -DALLOWED=${pattern} -DFILES=${source_list}|${header_list}
                -DSTAMP=${stamp} -P ${PROJECT_SOURCE_DIR}/cmake/check_includes.cmake
        DEPENDS ${sources} ${headers})
    target_sources(${target} PRIVATE ${stamp})
endfunction()
