#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "cli/console.hpp"

/// Subcommands describe their options as data, so that only main.cpp includes the parser.
namespace sonde::cli {

struct Number {
    double* value = nullptr;
    double lowest = 0;
    double highest = 0;
    bool whole = false;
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

struct Option {
    /// Such as "-r,--rate". Without a dash, a required positional argument.
    std::string names;
    std::string value_name;
    /// Empty to leave it out of the help.
    std::string help;
    std::variant<bool*, std::string*, Number, FlagOrNumber, Choice, Folders, Texts> target;
};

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
    };
    virtual Description describe() = 0;
    /// Runs after the options have been stored. Returns the exit status.
    virtual int run(Console& console) = 0;
};

std::unique_ptr<Subcommand> make_record();
std::unique_ptr<Subcommand> make_report();
std::unique_ptr<Subcommand> make_snapshot();
std::unique_ptr<Subcommand> make_doctor();

/// The ids in the values of --pid, each of which may be a list. They come out sorted and distinct.
Result<std::vector<uint32_t>> parse_pids(std::span<const std::string> values);

inline Option symbol_folders_option(std::vector<std::string>& folders) {
    return {"--symbol-dir", "DIR",
            "Also look here for debug files and unstripped binaries (repeatable)",
            Folders{&folders}};
}

}  // namespace sonde::cli
