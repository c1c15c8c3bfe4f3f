# Fails if one of FILES includes a project header from outside the folders in ALLOWED.
# Both are separated by "|". Touches STAMP on success.
string(REPLACE "|" ";" files "${FILES}")
list(REMOVE_ITEM files "")
foreach(file IN LISTS files)
    file(STRINGS ${file} includes REGEX "^#include \"")
    foreach(line IN LISTS includes)
        if(NOT line MATCHES "^#include \"(sonde|${ALLOWED})/")
            message(FATAL_ERROR "${file}: ${line} breaks the order in src/CMakeLists.txt")
        endif()
    endforeach()
endforeach()
file(TOUCH ${STAMP})
