#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>

#include "app/cli/main.hpp"
#include "app/cli/subcommand.hpp"
#include "app/launch/command.hpp"
#include "app/launch/signals/relay.hpp"
#include "debuginfo/isolation/isolation.hpp"
#include "os/files/paths.hpp"

namespace sonde::cli {
namespace {

void store_number(const Option& option, const Number& number, const std::string& text) {
    double value = NAN;
    const char* end = text.data() + text.size();
    bool is_number = std::from_chars(text.data(), end, value).ptr == end;
    if (!is_number || !(value >= number.lowest && value <= number.highest) ||
        (number.whole && value != std::floor(value))) {
        throw CLI::ValidationError(format("{} takes a {}number from {} to {}, not \"{}\"",
                                          option.names.substr(option.names.find("--")),
                                          number.whole ? "whole " : "", number.lowest,
                                          number.highest, text));
    }
    *number.value = value;
}

CLI::Option* add_option(CLI::App& app, const Option& option) {
    if (const auto* flag = std::get_if<bool*>(&option.target))
        return app.add_flag(option.names, **flag, option.help);
    if (const auto* either = std::get_if<FlagOrNumber>(&option.target)) {
        return app.add_flag(format("{}{{{}}}", option.names, either->usual), option.help)
            ->each([option](const std::string& text) {
                store_number(option, std::get<FlagOrNumber>(option.target).number, text);
            });
    }
    if (const auto* text = std::get_if<std::string*>(&option.target))
        return app.add_option(option.names, **text, option.help);
    if (const auto* files = std::get_if<Files>(&option.target)) {
        auto store = [values = files->values](const std::vector<std::string>& patterns) {
            for (const std::string& pattern : patterns)
                std::ranges::move(expand_wildcards(pattern), std::back_inserter(*values));
        };
        return app.add_option_function<std::vector<std::string>>(option.names, store, option.help)
            ->required(files->is_required);
    }
    if (const auto* choice = std::get_if<Choice>(&option.target)) {
        return app.add_option(option.names, *choice->value, option.help)
            ->required(option.is_positional())
            ->check(CLI::IsMember(choice->allowed));
    }
    if (const auto* folders = std::get_if<Folders>(&option.target)) {
        return app.add_option(option.names, *folders->values, option.help)
            ->allow_extra_args(false)
            ->check([](const std::string& path) {
                return is_folder(path) ? "" : format("{} is no folder", path);
            });
    }
    if (const auto* size = std::get_if<Size>(&option.target)) {
        auto store = [names = option.names, value = size->value](const std::string& text) {
            auto bytes = parse_size(names, text);
            if (!bytes) throw CLI::ValidationError(bytes.error().message);
            *value = *bytes;
        };
        return app.add_option_function<std::string>(option.names, store, option.help);
    }
    if (const auto* texts = std::get_if<Texts>(&option.target))
        return app.add_option(option.names, *texts->values, option.help)->allow_extra_args(false);
    return app.add_option_function<std::string>(
        option.names,
        [option](const std::string& text) {
            store_number(option, std::get<Number>(option.target), text);
        },
        option.help);
}

/// Takes the command off the end of `words`, so that the parser never sees the command's options.
std::vector<std::string> split_off_command(const CLI::App& app, std::vector<std::string>& words) {
    size_t end = 0;
    while (end < words.size() && words[end].starts_with('-') && words[end] != "--") {
        // In a cluster such as -so, the first option that takes a value takes the rest of the word.
        const std::string& word = words[end++];
        bool is_long = word.starts_with("--");
        for (size_t i = 1; i < (is_long ? 2 : word.size()); i++) {
            const CLI::Option* option =
                app.get_option_no_throw(is_long ? word : std::string{'-', word[i]});
            if (option == nullptr || option->get_items_expected_min() == 0) continue;
            if (is_long || i + 1 == word.size()) end = std::min(end + 1, words.size());
            break;
        }
    }
    size_t start = end < words.size() && words[end] == "--" ? end + 1 : end;
    std::vector<std::string> command(words.begin() + static_cast<ptrdiff_t>(start), words.end());
    words.resize(end);
    return command;
}

int run(std::vector<std::string> words, Console& console) {
    CLI::App app("Sonde, a sampling profiler", "sonde");
    app.set_version_flag("-V,--version", "sonde " SONDE_VERSION);
    app.require_subcommand(0, 1);
    app.allow_windows_style_options(false);
    auto subcommands = make_subcommands();
    Subcommand* chosen = nullptr;
    std::string help = "sonde --help";
    for (const auto& subcommand : subcommands) {
        Subcommand::Description description = subcommand->describe();
        CLI::App* parser =
            app.add_subcommand(description.name, description.summary)->footer(description.footer);
        for (const Option& option : description.options) {
            CLI::Option* added = add_option(*parser, option)->type_name(option.value_name);
            if (option.help.empty() || !option.group.empty()) added->group(option.group);
        }
        if (words.empty() || words[0] != description.name) continue;
        chosen = subcommand.get();
        help = format("sonde {} --help", description.name);
        if (description.command == nullptr) continue;
        words.erase(words.begin());
        *description.command = split_off_command(*parser, words);
        words.insert(words.begin(), description.name);
    }
    try {
        std::reverse(words.begin(), words.end());
        app.parse(words);
    } catch (const CLI::ParseError& error) {
        if (error.get_exit_code() == 0) return app.exit(error);
        return console.fail(format("{}. See {}", error.what(), help), kUsageError);
    }
    if (chosen != nullptr) return chosen->run(console);
    std::ignore = console.write(as_bytes(app.help()));
    return kUsageError;
}

}  // namespace

int run_command(std::vector<std::string> words) {
    launch::reserve_standard_streams();
    launch::bear_witness_if_asked(words);
    debuginfo::isolate_parsing_if_privileged();
    Console console;
    try {
        int status = run(std::move(words), console);
        launch::die_like_command(status);
        return status;
    } catch (const std::bad_alloc&) {
        return console.fail("out of memory");
    } catch (const std::exception& error) {
        return console.fail(error.what());
    }
}

}  // namespace sonde::cli
