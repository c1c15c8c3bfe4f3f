#include <algorithm>
#include <cerrno>
#include <map>

#include "app/launch/command.hpp"
#include "app/launch/launch_line.hpp"
#include "os/environment.hpp"
#include "os/files/paths.hpp"
#include "os/process/process_windows.hpp"

namespace sonde::launch {
namespace {

using namespace windows;
/// Environment variables, keyed by their names in capitals, which is the order that Windows wants.
using Variables = std::map<std::string, std::string>;

constexpr size_t kLongestLine = 32'766;

std::string_view value_of(const Variables& variables, const std::string& name) {
    auto found = variables.find(name);
    return found != variables.end() ? std::string_view(found->second).substr(name.size() + 1) : "";
}

/// Empty if there is none.
std::string find_program(const std::string& name, const Variables& variables) {
    std::vector<std::string> stems{name};
    if (name.find_first_of("/\\:") == std::string::npos) {
        if (variables.contains("NODEFAULTCURRENTDIRECTORYINEXEPATH")) stems.clear();
        for (std::string_view rest = value_of(variables, "PATH"); !rest.empty();) {
            std::string folder(take_until(rest, ';'));
            std::erase(folder, '"');
            if (!folder.empty()) stems.push_back(join_path(folder, name));
        }
    }
    for (const std::string& stem : stems) {
        for (std::string_view ending : {"", ".com", ".exe", ".bat", ".cmd"}) {
            if (ending.empty() && base_name(name).find('.') == std::string_view::npos) continue;
            std::string path = stem + std::string(ending);
            if (file_size(path) && !is_folder(path)) return plain_path(narrow(long_path(path)));
        }
    }
    return {};
}

/// cmd.exe knows no escapes, and takes the outer quotes off the command that it is given.
std::string shell_line(std::span<const std::string> words) {
    std::string line;
    for (const std::string& word : words) {
        bool is_plain = !word.empty() && word.find_first_of(" \t") == std::string::npos;
        line += format("{0}{1}{2}{1}", line.empty() ? "" : " ", is_plain ? "" : "\"", word);
    }
    return line;
}

/// The command line for a batch file, which cmd.exe parses by rules of its own.
Result<std::string> batch_line(std::span<const std::string> words) {
    std::string line;
    for (const std::string& word : words) {
        if (word.find_first_of("\"%\r\n") != std::string::npos)
            return fail(
                "a batch file cannot be given \", % or a line break as text. Run it through "
                "cmd /c to have them interpreted");
        bool is_plain = !word.empty() && word.find_first_of(" \t&|<>^()!,;=") == std::string::npos;
        line += format("{0}{1}{2}{1}", line.empty() ? "" : " ", is_plain ? "" : "\"", word);
    }
    return format("cmd.exe /d /v:off /s /c \"{}\"", line);
}

}  // namespace

Result<LaunchLine> LaunchLine::of(std::span<const std::string> words) {
    auto first = std::ranges::find_if_not(words, is_assignment);
    std::vector<std::string> all = environment_variables();
    all.insert(all.end(), words.begin(), first);
    Variables variables;
    // The names of the drives' working folders start with "=".
    for (const std::string& variable : all)
        variables[to_upper(variable.substr(0, variable.find('=', 1)))] = variable;

    std::vector<std::string> arguments(first, words.end());
    std::string program = find_program(arguments[0], variables);
    if (program.empty()) return Error{arguments[0] + ": command not found", ENOENT};
    std::string line = command_line(arguments);
    if (to_upper(base_name(program)) == "CMD.EXE") line = shell_line(arguments);
    if (std::string upper = to_upper(program); upper.ends_with(".BAT") || upper.ends_with(".CMD")) {
        arguments[0] = program;
        SONDE_ASSIGN(line, batch_line(arguments));
        program = join_path(narrow(text_from(::GetSystemDirectoryW)), "cmd.exe");
    }
    LaunchLine launch{program.size() < MAX_PATH ? wide(program) : long_path(program), wide(line)};
    if (launch.line.size() > kLongestLine)
        return fail("the command has over {} characters", with_commas(kLongestLine));
    for (const auto& [name, variable] : variables) (launch.variables += wide(variable)) += L'\0';
    return launch;
}

}  // namespace sonde::launch
