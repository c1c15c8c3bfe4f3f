# Makes one page of the viewer in FOLDER, and writes its gzipped bytes to OUTPUT as a list for C++.
# The modules are joined into one, so their top-level names must differ, and what runs at their top
# level must not use another module. main.js comes last.
file(GLOB_RECURSE modules ${FOLDER}/*.js)
list(REMOVE_ITEM modules ${FOLDER}/main.js)
foreach(module IN LISTS modules ITEMS ${FOLDER}/main.js)
    file(READ ${module} text)
    string(APPEND script "\n${text}")
endforeach()
string(REGEX REPLACE "\nimport {[^}]*} from \"[^\"]*\";" "" script "${script}")
string(REPLACE "\nexport " "\n" script "${script}")
# The libraries carry the page too, so it loses its indentation and its lines of comment.
string(REGEX REPLACE "\n +" "\n" script "${script}")
string(REGEX REPLACE "\n(//[^\n]*|/[*][*] [^\n]*[*]/|/[*][*](\n[*]( [^\n]*)?)*\n[*]/)\n" "\n\n" script "${script}")
file(GLOB sheets ${FOLDER}/style/*.css)
foreach(sheet IN LISTS sheets)
    file(READ ${sheet} text)
    string(APPEND style "${text}")
endforeach()
file(READ ${FOLDER}/index.html page)
string(REPLACE "<!-- STYLE -->" "<style>\n${style}</style>" page "${page}")
string(REPLACE "<!-- SCRIPT -->" "<script type=\"module\">${script}</script>" page "${page}")

get_filename_component(OUTPUT ${OUTPUT} ABSOLUTE)
file(WRITE ${OUTPUT}.html "${page}")
file(ARCHIVE_CREATE OUTPUT ${OUTPUT}.gz PATHS ${OUTPUT}.html FORMAT raw COMPRESSION GZip)
# The header's first 8 bytes end in the time, which would make each build differ.
file(READ ${OUTPUT}.gz head HEX LIMIT 4)
file(READ ${OUTPUT}.gz rest HEX OFFSET 8)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${head}00000000${rest}")
file(WRITE ${OUTPUT} "${bytes}\n")
