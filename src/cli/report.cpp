#include "base/replacement.hpp"
#include "cli/selection.hpp"
#include "cli/subcommand.hpp"
#include "formats/catalog/catalog.hpp"
#include "profile/costs.hpp"

#include "record/finish.hpp"
#include "record/signals.hpp"

namespace sonde::cli {
namespace {

class Report final : public Subcommand {
public:
    Description describe() override {
        std::vector<std::string> names;
        for (const formats::Format& format : formats::all_formats())
            names.emplace_back(format.name);
        return {
            "report",
            "Print a profile or a journal, or convert it",
            "The report goes to standard output, and the totals and warnings to standard error.",
            {{"FILE", "", "A profile or a journal, recognised by its content", &input_},
             {"-f,--format", "NAME", "What to write (top, or what the ending of -o says)",
              Choice{&format_, names}},
             {"--metric", "NAME", "What to count: cpu, or wall (the default if it was recorded)",
              &metric_},
             {"--process,--pid", "PID|REGEX", "Keep only these processes (repeatable)",
              Texts{&texts_.processes}},
             {"--thread,--tid", "TID|REGEX", "Keep only these threads (repeatable)",
              Texts{&texts_.threads}},
             {"--time-range", "FROM-UNTIL",
              "Keep only this time, as in 1.5-3, 2s-, -500ms or 2s+100ms", &texts_.time_range},
             {"--label", "KEY=VALUE", "Keep only the samples with this label (repeatable)",
              Texts{&texts_.labels}},
             {"--focus", "REGEX", "Keep only the stacks with a function that matches (repeatable)",
              Texts{&texts_.focus}},
             {"--hide", "REGEX",
              "Give the time of matching functions to their callers (repeatable)",
              Texts{&texts_.hide}},
             {"--group-by", "WHAT", "Report on each process or thread apart",
              Choice{&group_by_, {"process", "thread"}}},
             {"-o,--output", "FILE", "Write to this file", &output_},
             {"--limit", "N", "Rows of top and lines, functions of callers; 0 for all (30)",
              Number{&limit_, 0, 1e9, true}},
             {"--min-percent", "P", "Hide branches of tree and callers below this share (0.5)",
              Number{&text_.min_percent, 0, 100}},
             symbol_folders_option(symbols_.symbol_folders)}};
    }

    int run(Console& console) override {
        if (output_ == "-") output_.clear();
        if (format_.empty() && output_.empty()) format_ = "top";
        const formats::Format* chosen =
            format_.empty() ? formats::format_for(output_) : formats::format_named(format_);
        if (chosen == nullptr) {
            return console.fail(format("cannot tell which format \"{}\" should have. Give "
                                       "--format, or use one of the endings {}",
                                       output_, formats::known_endings()),
                                kUsageError);
        }
        auto selection = Selection::parse(texts_);
        if (!selection) return console.fail(selection.error().message, kUsageError);
        Result<> status = write(*chosen, *selection, console);
        return status ? 0 : console.fail(status.error().message);
    }

private:
    Result<> write(const formats::Format& chosen, const Selection& selection, Console& console) {
        record::survive_file_size_limit();
        if (!output_.empty()) SONDE_TRY(check_replaceable(output_));
        SONDE_ASSIGN(profile::Profile profile, record::load_profile(input_, symbols_, console));
        SONDE_ASSIGN(text_.metric, profile::find_metric(profile, metric_));
        SONDE_TRY(selection.apply(profile));
        text_.limit = static_cast<size_t>(limit_);
        for (const std::string& line : formats::summarize(profile, text_.metric))
            console.note(line);
        auto grouping =
            group_by_ == "thread" ? formats::Grouping::kThread : formats::Grouping::kProcess;
        if (!group_by_.empty() && !chosen.has_sections)
            formats::put_groups_at_roots(profile, grouping);
        auto write_to = [&](Output& output) {
            return !group_by_.empty() && chosen.has_sections
                       ? formats::write_sections(profile, grouping, text_, chosen.write, output)
                       : chosen.write(profile, text_, output);
        };
        if (!output_.empty()) return formats::save_as(output_, write_to);
        fit_to(Stream::kOut, text_);
        SONDE_ASSIGN(File out, File::standard_output());
        return write_to(out);
    }

    std::string input_;
    std::string output_;
    std::string format_;
    std::string metric_;
    std::string group_by_;
    Selection::Texts texts_;
    formats::TextOptions text_;
    double limit_ = static_cast<double>(text_.limit);
    symbols::Options symbols_;
};

}  // namespace

std::unique_ptr<Subcommand> make_report() { return std::make_unique<Report>(); }

}  // namespace sonde::cli
