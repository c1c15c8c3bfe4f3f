# Fails unless FILES include project headers from all of FOLDERS and from no other folder. The first
# of FOLDERS is their own. Both lists are separated by "|", and a folder is followed by its
# subfolders, after commas. Touches STAMP on success.
cmake_minimum_required(VERSION 3.25)
string(REPLACE "|" ";" files "${FILES}")
string(REGEX REPLACE "[|,]" ";" allowed "${FOLDERS}")
set(included)
foreach(file IN LISTS files)
    file(STRINGS ${file} lines REGEX "^#include \".*/.*[.]h(pp)?\"")
    foreach(line IN LISTS lines)
        string(REGEX REPLACE "^#include \"(.*)/[^/]*\".*" "\\1" folder "${line}")
        # Of the public headers, only those of the perf library have code behind them.
        string(REPLACE "sonde/perf" "perf" folder ${folder})
        if(NOT folder STREQUAL "sonde" AND NOT folder IN_LIST allowed)
            message(FATAL_ERROR "${file}: ${line} is from a folder that src/CMakeLists.txt does not list under USES")
        endif()
        list(APPEND included ${folder})
    endforeach()
endforeach()

string(REPLACE "|" ";" used "${FOLDERS}")
list(POP_FRONT used own)
foreach(row IN LISTS used)
    string(REPLACE "," "|" parts ${row})
    if(NOT ";${included};" MATCHES ";(${parts});")
        message(FATAL_ERROR "src/CMakeLists.txt lists ${row} under USES of ${own}, which includes nothing from it")
    endif()
endforeach()
file(TOUCH ${STAMP})
