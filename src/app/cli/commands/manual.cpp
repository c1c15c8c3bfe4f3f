#include "app/cli/subcommand.hpp"

namespace sonde::cli {
namespace {

constexpr std::string_view kEnding = R"(.SH ENVIRONMENT
.TP
.B BROWSER
The programs to try for showing a profile, with colons between them.
.TP
.BR DEBUGINFOD_URLS ", " DEBUGINFOD_TIMEOUT
Servers of debug info, and the seconds to wait for a symbol server.
.TP
.B NO_COLOR
Turns colours off.
.TP
.B PROFILER_URL
The origin of the Firefox Profiler.
.TP
.B SONDE_CACHE_DIR
Where symbols are cached; empty for nowhere.
.SH EXIT STATUS
0 for success, 1 for a failure, 2 for bad usage, and 3 for a regression that \fBdiff\fR found.
\fBrecord\fR exits with the status of its command.
)";

/// One line of roff for each of the text's.
std::string roff(std::string_view text) {
    std::string lines;
    while (!text.empty()) {
        lines += lines.empty() ? "\\&" : "\n.br\n\\&";
        for (char character : take_until(text, '\n'))
            lines += character == '-'    ? "\\-"
                     : character == '\\' ? "\\e"
                                         : std::string(1, character);
    }
    return lines;
}

std::string entry_for(const Option& option) {
    std::string names = option.is_positional() ? option.names : "";
    for (const std::string& name : option.spellings()) names += (names.empty() ? "" : ", ") + name;
    std::string help = option.help;
    if (const auto* choice = std::get_if<Choice>(&option.target))
        help += ". One of: " + join_words(choice->allowed);
    return format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}.\n", roff(names), roff(option.value_name),
                  roff(help));
}

class Manual final : public Subcommand {
public:
    Description describe() override {
        return {"manual", "Print the man page", "To read it: sonde manual | man -l -"};
    }

    int run(Console& console) override {
        std::string page =
            ".TH SONDE 1\n.SH NAME\nsonde \\- a sampling profiler\n.SH SYNOPSIS\n"
            "\\fBsonde\\fR \\fICOMMAND\\fR [\\fIOPTION\\fR]... [\\fIARGUMENT\\fR]...\n.SH "
            "COMMANDS\n";
        // Several commands have the same groups of options, so each group stands once.
        std::vector<std::pair<std::string, std::string>> groups;
        for (const auto& subcommand : make_subcommands()) {
            Description command = subcommand->describe();
            page += format(".SS sonde {}\n{}.\n", command.name, roff(command.summary));
            if (!command.footer.empty()) page += format(".PP\n{}\n", roff(command.footer));
            std::string group;
            bool is_new = false;
            for (const Option& option : command.shown_options()) {
                if (std::exchange(group, option.group) != option.group && !group.empty()) {
                    page += format(".PP\nIt has the options under {} too.\n", to_upper(group));
                    is_new = std::ranges::count(groups, group,
                                                &decltype(groups)::value_type::first) == 0;
                    if (is_new) groups.emplace_back(group, "");
                }
                if (group.empty() || is_new)
                    (group.empty() ? page : groups.back().second) += entry_for(option);
            }
        }
        for (const auto& [title, entries] : groups)
            page += format(".SH {}\n{}", to_upper(title), entries);
        Result<> status = print_out(page.append(kEnding));
        return status ? 0 : console.fail(status.error().message);
    }
};

}  // namespace

std::unique_ptr<Subcommand> make_manual() { return std::make_unique<Manual>(); }

}  // namespace sonde::cli
