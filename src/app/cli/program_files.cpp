#include "app/cli/program_files.hpp"

#include <algorithm>
#include <array>

#include "base/arguments.hpp"
#include "os/command_environment.hpp"
#include "os/files/paths.hpp"
#include "os/process/tasks.hpp"

namespace sonde::cli {
namespace {

bool is_interpreter(std::string_view word) {
    constexpr std::array<std::string_view, 26> kInterpreters{
        "sh",   "ash",    "bash", "dash", "ksh",  "zsh",     "fish",  "source", "python",
        "pypy", "ruby",   "perl", "php",  "node", "nodejs",  "deno",  "bun",    "java",
        "lua",  "luajit", "awk",  "gawk", "mawk", "Rscript", "tclsh", "julia"};
    // As in python3.12.
    std::string_view name = base_name(word);
    return std::ranges::count(kInterpreters, name.substr(0, name.find_first_of("0123456789"))) != 0;
}

/// Whether the system can run it.
bool starts_like_program(const std::string& path) {
    auto file = File::open_untrusted(path);
    auto start = file ? read_up_to(*file, 4) : file.error();
    return start && (as_text(*start).starts_with("#!") || as_text(*start) == "\177ELF");
}

/// Its words, with those of a script for `sh -c` after that script.
std::vector<std::string> all_words(std::span<const std::string> command) {
    std::vector<std::string> words;
    for (std::string_view word : command) {
        if (words.empty() && is_assignment(word)) continue;
        words.emplace_back(word);
        for (size_t end = 0; end != std::string_view::npos && !word.empty();) {
            end = word.find_first_of(" \t\n;&|()'\"");
            if (word.substr(0, end) != words.back() && end != 0)
                words.emplace_back(word.substr(0, end));
            word.remove_prefix(std::min(end, word.size() - 1) + 1);
        }
    }
    return words;
}

/// Whether `command`, started in `folder`, runs the code in `file`. Any other file that it names
/// may well be an earlier profile, as with `tar cf all.tar *`.
bool runs_file(std::span<const std::string> command, const std::string& folder,
               const std::string& file) {
    std::string search_path = os::value_for_command(command, "PATH");
    auto is_on_path = [&](const std::string& word) {
        if (word != base_name(word)) return false;
        for (std::string_view rest = search_path; !rest.empty();) {
            std::string_view entry = take_until(rest, ':');
            std::string path = join_path(entry.empty() ? "." : entry, word);
            if (file_size(path)) return is_same_file(path, file);
        }
        return false;
    };
    // Any word may name a program, since env, timeout and their like run their arguments.
    bool is_program = starts_like_program(file);
    bool expects_code = true;
    bool is_first = true;
    for (const std::string& word : all_words(command)) {
        std::string path = is_absolute(word) ? word : join_path(folder, word);
        if ((is_program || expects_code) && (is_same_file(path, file) || is_on_path(word)))
            return true;
        // The first file after an interpreter's options is its script, unless one of them gives it.
        bool ends_options =
            std::exchange(is_first, false) || word == "-c" || (file_size(path) && !is_folder(path));
        expects_code = is_interpreter(word) || (expects_code && !ends_options);
    }
    return false;
}

}  // namespace

Result<> check_spares_program(const std::string& output, std::span<const std::string> command,
                              std::span<const uint32_t> pids) {
    auto refuse = [&](std::string_view what) {
        return fail("{} is {}, and would be lost. Write to another file", output, what);
    };
    if (output.empty()) return {};
    if (runs_file(command, ".", output)) return refuse("the program");
    // Where there is no /proc, these paths name nothing.
    for (uint32_t pid : pids) {
        if (is_same_file(format("/proc/{}/exe", pid), output) ||
            runs_file(os::arguments_of(pid), format("/proc/{}/cwd", pid), output))
            return refuse(format("the program of process {}", pid));
        for (int descriptor : {0, 1, 2}) {
            // A stream that Sonde has too is written to, and not replaced.
            if (is_same_file(format("/proc/{}/fd/{}", pid, descriptor), output) &&
                !is_same_file("/dev/stdout", output) && !is_same_file("/dev/stderr", output))
                return refuse(format("a redirected stream of process {}", pid));
        }
    }
    return {};
}

}  // namespace sonde::cli
