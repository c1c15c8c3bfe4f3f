#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "app/cli/console.hpp"

/// Subcommands describe their options as data, so that only main.cpp includes the parser.
namespace sonde::cli {

/// In seconds: a year.
constexpr double kLongestDuration = 365 * 86400;

/// For a text that has not been given. No argument can hold a NUL.
constexpr std::string_view kUnset{"\0", 1};

struct Number {
    double* value = nullptr;
    double lowest = 0;
    double highest = 0;
    bool whole = false;
};
/// Bytes, such as 512K.
struct Size {
    uint64_t* value = nullptr;
};
/// A flag that may be given a number, as in --flag=3.
struct FlagOrNumber {
    Number number;
    /// What the flag alone means.
    int usual = 0;
};
struct Choice {
    std::string* value = nullptr;
    std::vector<std::string> allowed;
};
/// May be given several times; each must exist.
struct Folders {
    std::vector<std::string>* values = nullptr;
};

/// May be given several times.
struct Texts {
    std::vector<std::string>* values = nullptr;
};

/// Takes all the words that follow.
struct Files {
    std::vector<std::string>* values = nullptr;
    bool is_required = true;
};

struct Option {
    /// Such as "-r,--rate". Without a dash, a positional argument.
    std::string names;
    /// Shells complete a "FILE" and a "DIR".
    std::string value_name;
    /// Empty to leave it out of the help.
    std::string help;
    std::variant<bool*, std::string*, Number, Size, FlagOrNumber, Choice, Folders, Texts, Files>
        target;
    /// The heading that it stands under in the help, if it has one of its own.
    std::string group;

    bool is_positional() const { return !names.starts_with('-'); }
    /// None for a positional argument.
    std::vector<std::string> spellings() const;
};

/// Appends `group` under the heading `title`.
void add_group(std::vector<Option>& options, std::string_view title, std::vector<Option> group);

class Subcommand {
public:
    virtual ~Subcommand() = default;

    struct Description {
        std::string name;
        std::string summary;
        std::string footer;
        /// They point into the subcommand.
        std::vector<Option> options;
        /// If set, it receives the first word that is no option and all that follow.
        std::vector<std::string>* command = nullptr;

        std::vector<Option> shown_options() const;
    };
    virtual Description describe() = 0;
    /// Runs after the options have been stored. Returns the exit status.
    virtual int run(Console& console) = 0;
};

std::unique_ptr<Subcommand> make_record();
std::unique_ptr<Subcommand> make_top();
std::unique_ptr<Subcommand> make_report();
std::unique_ptr<Subcommand> make_annotate();
std::unique_ptr<Subcommand> make_snapshot();
std::unique_ptr<Subcommand> make_doctor();
std::unique_ptr<Subcommand> make_load();
std::unique_ptr<Subcommand> make_import();
std::unique_ptr<Subcommand> make_stat();
std::unique_ptr<Subcommand> make_diff();
std::unique_ptr<Subcommand> make_push();
std::unique_ptr<Subcommand> make_completions();
std::unique_ptr<Subcommand> make_manual();
/// All of them, in the order of the help.
std::vector<std::unique_ptr<Subcommand>> make_subcommands();

/// Fails if `output` cannot be written, or is one of the `inputs`. Empty is standard output.
Result<> check_output(const std::string& output, std::span<const std::string> inputs);
/// Replaces the file at `path`, or writes to standard output if that is empty. A file that a stream
/// is redirected to is written through that stream.
Result<> write_out(const std::string& path, const std::function<Result<>(Output&)>& write);
Result<> print_out(std::string_view text);

/// The ids in the values of --pid, each of which may be a list. They come out sorted and distinct.
Result<std::vector<uint32_t>> parse_pids(std::span<const std::string> values);

}  // namespace sonde::cli
