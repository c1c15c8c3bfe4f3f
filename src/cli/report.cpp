#include "base/replacement.hpp"
#include "cli/subcommand.hpp"
#include "formats/catalog/catalog.hpp"
#include "profile/costs.hpp"
#include "profile/filter.hpp"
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
             {"--metric", "NAME", "What to count (cpu)", &metric_},
             {"--label", "KEY=VALUE", "Keep only the samples with this label (repeatable)",
              Texts{&labels_}},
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
        for (std::string_view label : labels_) {
            size_t equals = label.find('=');
            if (equals == 0 || equals == std::string_view::npos)
                return console.fail(format("--label takes KEY=VALUE, not \"{}\"", label),
                                    kUsageError);
            wanted_.push_back({label.substr(0, equals), label.substr(equals + 1)});
        }
        Result<> status = write(*chosen, console);
        return status ? 0 : console.fail(status.error().message);
    }

private:
    Result<> write(const formats::Format& chosen, Console& console) {
        record::survive_file_size_limit();
        if (!output_.empty()) SONDE_TRY(check_replaceable(output_));
        SONDE_ASSIGN(profile::Profile profile, record::load_profile(input_, symbols_, console));
        SONDE_ASSIGN(text_.metric, profile::find_metric(profile, metric_));
        if (!wanted_.empty()) SONDE_TRY(keep_labelled(profile, wanted_));
        text_.limit = static_cast<size_t>(limit_);
        for (const std::string& line : formats::summarize(profile, text_.metric))
            console.note(line);
        if (!output_.empty()) return formats::save(profile, chosen, text_, output_);
        fit_to(Stream::kOut, text_);
        SONDE_ASSIGN(File out, File::standard_output());
        return chosen.write(profile, text_, out);
    }

    std::string input_;
    std::string output_;
    std::string format_;
    std::string metric_;
    std::vector<std::string> labels_;
    std::vector<trace::Label> wanted_;
    formats::TextOptions text_;
    double limit_ = static_cast<double>(text_.limit);
    symbols::Options symbols_;
};

}  // namespace

std::unique_ptr<Subcommand> make_report() { return std::make_unique<Report>(); }

}  // namespace sonde::cli
