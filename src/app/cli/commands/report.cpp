#include "app/cli/shared_options.hpp"
#include "app/cli/source_notes.hpp"
#include "debuginfo/listing/embedding.hpp"
#include "formats/catalog/catalog.hpp"

namespace sonde::cli {
namespace {

class Report final : public Subcommand {
public:
    Description describe() override {
        std::vector<std::string> names;
        for (const formats::Format& kind : formats::all_formats()) names.emplace_back(kind.name);
        std::vector<Option> options{
            {"FILE", "", "Profiles or journals, recognised by their content; several are merged",
             Files{&paths_}},
            {"-f,--format", "NAME", "What to write (top, or what the ending of -o says)",
             Choice{&format_, names}},
            {"--json", "", "Write the totals, functions, lines and threads as JSON", &as_json_},
            {"--group-by", "WHAT", "Report on each process, thread or kind of wait apart",
             Choice{&group_by_, {"process", "thread", "wait"}}},
            {"-o,--output", "FILE", "Write to this file", &output_},
            {"--limit", "N",
             "Rows of top and lines, functions of callers; 0 for all (30, and all in JSON)",
             Number{&limit_, 0, 1e9, true}},
            {"--min-percent", "P", "Hide branches of tree and callers below this share (0.5)",
             Number{&text_.min_percent, 0, 100}},
            full_names_option(text_.full_names),
            embed_source_option(embeds_source_),
            source_folders_option(source_folders_)};
        input_.add_to(options);
        return {
            "report", "Print a profile or a journal, or convert it",
            "The report goes to standard output, and the totals and warnings to standard error.",
            std::move(options)};
    }

    int run(Console& console) override {
        auto chosen = choose_format();
        Result<> usage = chosen ? input_.settle() : chosen.error();
        if (!usage) return console.fail(usage.error().message, kUsageError);
        Result<> status = write(**chosen, console);
        return status ? 0 : console.fail(status.error().message);
    }

private:
    static bool shows_lines(const formats::Format& kind) {
        return kind.name == "lines" || kind.name == "json" || kind.name == "callgrind";
    }

    void check_sources(const profile::Profile& profile, Console& console) const {
        std::vector<std::string_view> paths;
        for (const profile::LineCost& line : line_costs(profile, text_.metric))
            paths.emplace_back(profile.strings[line.file]);
        note_newer_sources({source_folders_, profile}, paths, console);
    }

    Result<const formats::Format*> choose_format() {
        constexpr std::array<std::string_view, 6> kInJson{"",      "json",    "top",
                                                          "lines", "threads", "processes"};
        if (output_ == "-") output_.clear();
        if (as_json_ && std::ranges::count(kInJson, format_) == 0)
            return fail("--json has the functions, lines and threads, and no form for --format {}",
                        format_);
        if (as_json_) format_ = "json";
        if (format_.empty() && output_.empty()) format_ = "top";
        const formats::Format* chosen =
            format_.empty() ? formats::format_for(output_) : formats::format_named(format_);
        if (chosen == nullptr) {
            return fail(
                "cannot tell which format \"{}\" should have. Give --format, or use one of the "
                "endings {}",
                output_, formats::known_endings());
        }
        if (embeds_source_ && chosen->name != "html")
            return fail("--embed-source needs an HTML file, as in -o profile.html");
        if (!embeds_source_ && !source_folders_.empty() && !shows_lines(*chosen))
            return fail("--source-dir needs --embed-source, or a report of lines");
        if (limit_ >= 0 || chosen->name == "json")
            text_.limit = static_cast<size_t>(std::max(limit_, 0.0));
        return chosen;
    }

    Result<> write(const formats::Format& chosen, Console& console) {
        launch::survive_file_size_limit();
        bool is_profile = chosen.name == "firefox" || chosen.name == "pprof";
        SONDE_TRY(check_output(output_, std::span(paths_).first(is_profile ? 0 : paths_.size())));
        SONDE_TRY(check_output(output_, {&input_.symbols().program, 1}));
        SONDE_ASSIGN(InputFlags::Loaded loaded, input_.load(paths_, console));
        profile::Profile& profile = loaded.profile;
        text_.metric = loaded.metric;
        for (const std::string& line : formats::summarize(profile, text_.metric))
            console.note(line);
        if (embeds_source_ || shows_lines(chosen)) check_sources(profile, console);
        if (embeds_source_) {
            debuginfo::SourceRoots roots(source_folders_, profile);
            roots.distrust(profile, input_.symbols());
            roots.embed(profile, text_.metric);
            debuginfo::embed_listings(profile, input_.symbols());
            console.note(format("the page has the text of {}",
                                counted(profile.sources.size(), "source file")));
        }
        using enum formats::Grouping;
        auto grouping = group_by_ == "thread" ? kThread : group_by_ == "wait" ? kWait : kProcess;
        if (grouping == kWait && profile.metric_named("blocking") == kNone)
            return fail("the profile has no kinds of waits. Record it on Linux with --off-cpu");
        if (!group_by_.empty() && !chosen.has_sections)
            formats::put_groups_at_roots(profile, grouping);
        if (output_.empty()) fit_to(Stream::kOut, text_);
        return write_out(output_, [&](Output& output) {
            return !group_by_.empty() && chosen.has_sections
                       ? formats::write_sections(profile, grouping, text_, chosen.write, output)
                       : chosen.write(profile, text_, output);
        });
    }

    std::vector<std::string> paths_;
    std::string output_;
    std::string format_;
    std::string group_by_;
    bool as_json_ = false;
    bool embeds_source_ = false;
    std::vector<std::string> source_folders_;
    InputFlags input_;
    formats::TextOptions text_;
    /// Negative unless it is given.
    double limit_ = -1;
};

}  // namespace

std::unique_ptr<Subcommand> make_report() { return std::make_unique<Report>(); }

}  // namespace sonde::cli
