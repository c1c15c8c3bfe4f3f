#include "app/cli/subcommand.hpp"

namespace sonde::cli {
namespace {

using Description = Subcommand::Description;

enum class Value : uint8_t { kNone, kFree, kChoice, kFile, kFolder };

Value value_of(const Option& option) {
    if (std::holds_alternative<Choice>(option.target)) return Value::kChoice;
    if (option.value_name.empty()) return option.is_positional() ? Value::kFile : Value::kNone;
    if (option.value_name == "DIR") return Value::kFolder;
    return option.value_name == "FILE" ? Value::kFile : Value::kFree;
}

std::string joined(std::span<const std::string> words, std::string_view separator) {
    std::string text;
    for (const std::string& word : words) text.append(text.empty() ? "" : separator).append(word);
    return text;
}

std::string choices_of(const Option& option) {
    return joined(std::get<Choice>(option.target).allowed, " ");
}

/// In single quotes, for any of the shells.
std::string quoted(std::string_view text) {
    std::string word = "'";
    for (char character : text)
        word += character == '\'' ? std::string("'\\''") : std::string(1, character);
    return word + "'";
}

std::string for_bash(std::span<const Description> commands) {
    std::string names;
    std::string cases;
    for (const Description& command : commands) {
        names += command.name + " ";
        std::string flags = "--help";
        std::string words;
        cases += format("    {})\n        case $previous in\n", command.name);
        for (const Option& option : command.shown_options()) {
            Value value = value_of(option);
            if (option.is_positional()) {
                if (value == Value::kChoice) words = choices_of(option);
                continue;
            }
            flags += " " + joined(option.spellings(), " ");
            if (value == Value::kNone) continue;
            std::string source = value == Value::kChoice   ? "-W " + quoted(choices_of(option))
                                 : value == Value::kFolder ? "-d"
                                 : value == Value::kFile   ? "-f"
                                                           : "-W ''";
            cases +=
                format("        {}) from=({}) ;;\n", joined(option.spellings(), " | "), source);
        }
        cases += format(
            "        *) [[ $current == -* ]] && from=(-W {}) || from=({}) ;;\n        esac ;;\n",
            quoted(flags),
            !words.empty()               ? "-W " + quoted(words)
            : command.command != nullptr ? "-cf"
                                         : "-f");
    }
    return format(R"(_sonde() {{
    local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}} from=(-W '')
    ((COMP_CWORD > 1)) || from=(-W '{}--help --version')
    ((COMP_CWORD > 1)) && case ${{COMP_WORDS[1]}} in
{}    esac
    mapfile -t COMPREPLY < <(compgen "${{from[@]}}" -- "$current")
}}
complete -o filenames -F _sonde sonde
)",
                  names, cases);
}

std::string for_zsh(std::span<const Description> commands) {
    std::string names;
    std::string cases;
    for (const Description& command : commands) {
        names += format("    {}\n", quoted(command.name + ":" + command.summary));
        cases += format("{})\n    _arguments -s -S", command.name);
        for (const Option& option : command.shown_options()) {
            Value value = value_of(option);
            std::string action = value == Value::kChoice ? format(":value:({})", choices_of(option))
                                 : value == Value::kFolder ? ":folder:_files -/"
                                 : value == Value::kFile   ? ":file:_files"
                                 : value == Value::kFree   ? format(":{}: ", option.value_name)
                                                           : "";
            std::string help;
            for (char character : option.help)
                help.append(character == '[' || character == ']' ? "\\" : "").push_back(character);
            if (option.is_positional()) cases += " \\\n        " + quoted("*" + action);
            for (const std::string& name : option.spellings())
                cases += " \\\n        " + quoted(format("*{}[{}]{}", name, help, action));
        }
        cases += command.command != nullptr ? " \\\n        '*::command:_normal' ;;\n" : " ;;\n";
    }
    return format(R"(#compdef sonde
local -a commands=(
{})
if ((CURRENT == 2)); then
    _describe command commands
    return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)",
                  names, cases);
}

std::string for_fish(std::span<const Description> commands) {
    std::string text;
    for (const Description& command : commands) {
        text += format("complete -c sonde -n __fish_use_subcommand -f -a {} -d {}\n", command.name,
                       quoted(command.summary));
        for (const Option& option : command.shown_options()) {
            Value value = value_of(option);
            if (option.is_positional() && value != Value::kChoice) continue;
            text += format("complete -c sonde -n '__fish_seen_subcommand_from {}'", command.name);
            for (const std::string& name : option.spellings())
                text += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
            if (value == Value::kChoice) text += " -x -a " + quoted(choices_of(option));
            if (value == Value::kFolder) text += " -x -a '(__fish_complete_directories)'";
            if (value == Value::kFile || value == Value::kFree)
                text += value == Value::kFile ? " -r" : " -x";
            text += format(" -d {}\n", quoted(option.help));
        }
    }
    return text;
}

class Completions final : public Subcommand {
public:
    Description describe() override {
        return {"completions",
                "Print the script that completes these commands in a shell",
                "",
                {{"SHELL", "", "The shell", Choice{&shell_, {"bash", "zsh", "fish"}}}}};
    }

    int run(Console& console) override {
        auto subcommands = make_subcommands();
        std::vector<Description> commands;
        commands.reserve(subcommands.size());
        for (const auto& subcommand : subcommands) commands.push_back(subcommand->describe());
        Result<> status = print_out((shell_ == "bash"  ? for_bash
                                     : shell_ == "zsh" ? for_zsh
                                                       : for_fish)(commands));
        return status ? 0 : console.fail(status.error().message);
    }

private:
    std::string shell_;
};

}  // namespace

std::unique_ptr<Subcommand> make_completions() { return std::make_unique<Completions>(); }

}  // namespace sonde::cli
