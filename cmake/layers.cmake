# sonde_layer(FOLDER [SUBFOLDERS name...] [USES folder...] [USES_EXCEPT_ON_LINUX folder...]
#             [LINKS target...] [ONLY_LINUX] [SMALL] [SMALL_FILES file...] [WITHOUT file...]
#             [LINUX file...] [NOT_LINUX file...] [NOT_MACOS file...])
#
# Makes the sources in src/FOLDER and its SUBFOLDERS a static library named sonde_FOLDER (slashes
# become underscores). USES names exactly the folders that their files include from, on any system,
# and each must have been declared earlier. The build fails otherwise.
#
# A file whose name has _linux, _macos, _posix, _windows, _x86_64 or _aarch64 is built only there, and
# the options list the other exceptions. A folder without sources for this system gets no library.
#
# SMALL optimizes for size, for a folder of libsonde's in which little time is spent.
# SMALL_FILES does so for only some of its files.
function(sonde_layer folder)
    cmake_parse_arguments(PARSE_ARGV 1 arg "ONLY_LINUX;SMALL" ""
        "SUBFOLDERS;USES;USES_EXCEPT_ON_LINUX;LINKS;SMALL_FILES;WITHOUT;LINUX;NOT_LINUX;NOT_MACOS")
    set(root ${PROJECT_SOURCE_DIR}/src/${folder})
    string(REPLACE "/" "_" target "sonde_${folder}")
    set(files)
    foreach(part . ${arg_SUBFOLDERS})
        file(GLOB found CONFIGURE_DEPENDS RELATIVE ${root} ${root}/${part}/*.[ch]pp)
        list(APPEND files ${found})
    endforeach()
    list(TRANSFORM arg_SUBFOLDERS PREPEND ${folder}/)
    set_property(GLOBAL PROPERTY SONDE_PARTS_OF_${folder} ${folder} ${arg_SUBFOLDERS})
    sonde_check_includes(${folder} "${files}" ${arg_USES} ${arg_USES_EXCEPT_ON_LINUX})

    set(sources ${files})
    list(FILTER sources INCLUDE REGEX "[.]cpp$")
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
    if(NOT sources OR (arg_ONLY_LINUX AND NOT LINUX))
        return()
    endif()
    list(TRANSFORM sources PREPEND ${root}/)
    add_library(${target} STATIC ${sources})
    target_link_libraries(${target} PUBLIC sonde_options PRIVATE ${arg_LINKS})

    # SONDE_FOLDERS lists all that a library with this folder must hold.
    set(linked ${folder})
    if(NOT LINUX)
        list(APPEND arg_USES ${arg_USES_EXCEPT_ON_LINUX})
    endif()
    foreach(used IN LISTS arg_USES)
        string(REPLACE "/" "_" used_target "sonde_${used}")
        if(TARGET ${used_target})
            get_target_property(inherited ${used_target} SONDE_FOLDERS)
            list(APPEND linked ${inherited})
            target_link_libraries(${target} PUBLIC ${used_target})
        endif()
    endforeach()
    list(REMOVE_DUPLICATES linked)
    set_target_properties(${target} PROPERTIES SONDE_FOLDERS "${linked}")

    set(size_matters OFF)
    if(LINUX AND NOT SONDE_SANITIZE AND NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
        set(size_matters ON)
    endif()
    if(arg_SMALL_FILES AND size_matters)
        list(TRANSFORM arg_SMALL_FILES PREPEND ${root}/)
        set_source_files_properties(${arg_SMALL_FILES} PROPERTIES COMPILE_OPTIONS -Os
            SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)
    endif()
    if(arg_SMALL AND size_matters)
        # The precompiled header would not be valid with this option.
        target_compile_options(${target} PRIVATE -Os)
    elseif(folder STREQUAL "base")
        target_precompile_headers(${target} PRIVATE
            <algorithm> <array> <functional> <memory> <optional> <span> <string> <variant> <vector>
            <boost/unordered/unordered_flat_map.hpp> <boost/unordered/unordered_flat_set.hpp>)
    elseif("base" IN_LIST linked)
        target_precompile_headers(${target} REUSE_FROM sonde_base)
    endif()
endfunction()

# sonde_check_includes(FOLDER FILES used_folder...)
function(sonde_check_includes folder files)
    # Each row is a folder, then its subfolders.
    set(rows)
    foreach(used ${folder} ${ARGN})
        get_property(parts GLOBAL PROPERTY SONDE_PARTS_OF_${used})
        if(NOT parts)
            message(FATAL_ERROR "src/${folder} uses src/${used}, which is not declared before it")
        endif()
        list(JOIN parts "," row)
        list(APPEND rows ${row})
    endforeach()
    list(JOIN rows "|" rows)
    list(TRANSFORM files PREPEND ${PROJECT_SOURCE_DIR}/src/${folder}/)
    list(JOIN files "|" file_list)
    string(REPLACE "/" "_" name "sonde_${folder}_includes")
    set(script ${PROJECT_SOURCE_DIR}/cmake/check_includes.cmake)
    add_custom_command(OUTPUT ${name}.checked VERBATIM COMMENT "Checking the includes of src/${folder}"
        COMMAND ${CMAKE_COMMAND} -DFOLDERS=${rows} -DFILES=${file_list} -DSTAMP=${name}.checked -P ${script}
        DEPENDS ${files} ${script})
    add_custom_target(${name} ALL DEPENDS ${name}.checked)
endfunction()
