#include "app/cli/main.hpp"
#include "engines/etw/helper.hpp"
#include "engines/etw/protocol.hpp"
#include "os/windows.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
int wmain(int count, wchar_t** arguments) {
    // The program may lie in a folder that others can write to, and the helper is elevated. What it
    // links to are known DLLs, which Windows takes only from there anyway.
    ::SetDefaultDllDirectories(LOAD_LIBRARY_SEARCH_SYSTEM32);
    std::vector<std::string> words;
    for (const wchar_t* word : std::span(arguments, count).subspan(1))
        words.push_back(sonde::windows::narrow(word));
    if (words.size() == 2 && words[0] == sonde::engines::etw::kHelperWord)
        return sonde::engines::etw::run_helper(words[1]);
    return sonde::cli::run_command(std::move(words));
}
