#include "app/cli/subcommand.hpp"

#include "formats/catalog/catalog.hpp"
#include "os/environment.hpp"
#include "os/files/paths.hpp"
#include "os/files/replacement.hpp"

namespace sonde::cli {

std::vector<std::string> Option::spellings() const {
    std::vector<std::string> all;
    for (std::string_view rest = names; !is_positional() && !rest.empty();)
        all.emplace_back(take_until(rest, ','));
    return all;
}

std::vector<Option> Subcommand::Description::shown_options() const {
    std::vector<Option> shown = options;
    std::erase_if(shown, [](const Option& option) { return option.help.empty(); });
    return shown;
}

std::vector<std::unique_ptr<Subcommand>> make_subcommands() {
    std::vector<std::unique_ptr<Subcommand>> all;
    for (auto make :
         {make_record, make_top, make_load, make_report, make_annotate, make_import, make_diff,
          make_stat, make_snapshot, make_push, make_doctor, make_completions, make_manual})
        all.push_back(make());
    return all;
}

void add_group(std::vector<Option>& options, std::string_view title, std::vector<Option> group) {
    for (Option& option : group) options.emplace_back(std::move(option)).group = title;
}

Result<> check_output(const std::string& output, std::span<const std::string> inputs) {
    for (const std::string& input : inputs) {
        if (is_same_file(input, output))
            return fail("{} is an input, and would be lost. Write to another file", output);
    }
    if (output.empty()) return {};
    if (auto stream = redirection_of(output); stream && !stream->is_writable)
        return fail("{} is standard input, and would be lost. Write to another file", output);
    if (is_same_file(own_program(), output))
        return fail("{} is Sonde itself, and would be lost. Write to another file", output);
    return check_replaceable(output);
}

Result<> write_out(const std::string& path, const std::function<Result<>(Output&)>& write) {
    if (!path.empty()) {
        // Replacing the file would cut off whoever else writes to that stream.
        auto stream = redirection_of(path);
        return replace_file(stream ? stream->path : path, {.is_output = true},
                            [&](Output& file) { return formats::write_as(path, file, write); });
    }
    SONDE_ASSIGN(File out, File::standard_output());
    return write(out);
}

Result<> print_out(std::string_view text) {
    return write_out("", [&](Output& out) { return out.write(as_bytes(text)); });
}

}  // namespace sonde::cli
