#include <algorithm>

#include "app/cli/shared_options.hpp"
#include "debuginfo/source_roots.hpp"
#include "formats/diff/page.hpp"
#include "formats/diff/reports.hpp"

namespace sonde::cli {
namespace {

constexpr int kRegression = 3;

/// A folder stands for its files.
Result<std::vector<std::string>> list_runs(std::span<const std::string> paths) {
    std::vector<std::string> runs;
    for (const std::string& path : paths) {
        auto names = list_folder(path);
        if (!names) {
            runs.push_back(path);
            continue;
        }
        std::erase_if(*names, [](const std::string& name) { return name.starts_with('.'); });
        if (names->empty()) return fail("the folder {} is empty", path);
        std::ranges::sort(*names);
        for (const std::string& name : *names) runs.push_back(format("{}/{}", path, name));
    }
    return runs;
}

class Diff final : public Subcommand {
public:
    Description describe() override {
        std::vector<Option> options{
            {"FILE", "", "OLD and NEW: two profiles, or two folders of runs", Files{&both_, false}},
            {"--old", "FILE", "The runs before the change", Files{&sides_[0], false}},
            {"--new", "FILE", "The runs after it", Files{&sides_[1], false}},
            {"--inclusive", "", "Count each function's callees in its time", &is_inclusive_},
            {"--fail-above", "PERCENT",
             "Exit with 3 if the total, the elapsed time or a function's work grew beyond the "
             "noise, and by this much of the old total",
             Number{&threshold_, 0, 1e9}},
            {"--json", "", "Write JSON", &as_json_},
            {"-o,--output", "FILE",
             "Write to this file: .html for the viewer, .svg for flame graphs, .json or .txt",
             &output_},
            {"--serve", "", "Show it in the browser, through a local server", &serves_},
            embed_source_option(embeds_source_),
            {"--limit", "N", "Rows; 0 for all (30, and all in JSON)",
             Number{&limit_, 0, 1e9, true}},
            full_names_option(full_names_)};
        server_.add_to(options);
        input_.add_to(options);
        return {"diff", "Compare profiles, and mark the changes that exceed the noise",
                "Usage: sonde diff [OPTIONS] OLD NEW\n       sonde diff [OPTIONS] --old FILE... "
                "--new FILE...",
                std::move(options)};
    }

    int run(Console& console) override {
        if (Result<> usage = settle(); !usage)
            return console.fail(usage.error().message, kUsageError);
        auto differences = compare(console);
        if (!differences) return console.fail(differences.error().message);
        const diff::Regression& worst = differences->worst;
        if (threshold_ < 0 || 100 * worst.growth <= threshold_) return 0;
        return console.fail(
            format("{} is above --fail-above {}", diff::describe(worst), threshold_), kRegression);
    }

private:
    Result<> settle() {
        if (both_.size() == 2 && sides_[0].empty() && sides_[1].empty()) {
            sides_ = {{{both_[0]}, {both_[1]}}};
        } else if (!both_.empty() || sides_[0].empty() || sides_[1].empty()) {
            return fail("diff needs OLD NEW, or for several runs: --old FILE... --new FILE...");
        }
        if (output_ == "-") output_.clear();
        as_json_ = as_json_ || output_.ends_with(".json");
        if (as_json_ && output_.ends_with(".svg")) return fail("--json cannot go into an SVG file");
        if (as_json_ && output_.ends_with(".html"))
            return fail("--json cannot go into an HTML file");
        if (serves_ && (as_json_ || !output_.empty())) return fail("--serve writes no file");
        if (!as_json_ && !output_.empty() && !output_.ends_with(".svg") &&
            !output_.ends_with(".txt") && !makes_page())
            return fail(
                "cannot tell which format \"{}\" should have. Use one of the endings .html, .svg, "
                ".json or .txt",
                output_);
        SONDE_TRY(input_.settle());
        SONDE_ASSIGN(server_options_, server_.settle(input_.symbols()));
        if (embeds_source_ && !makes_page())
            return fail("--embed-source needs an HTML file, as in -o diff.html");
        if (!embeds_source_ && !serves_ && !server_options_.source_folders.empty())
            return fail("--source-dir needs --embed-source or --serve");
        return {};
    }

    bool makes_page() const { return serves_ || output_.ends_with(".html"); }

    Result<> add_run(diff::Comparison& comparison, diff::Side side, const std::string& path,
                     Console& console) {
        SONDE_ASSIGN(profile::Profile profile, input_.read({&path, 1}, console));
        auto loaded = input_.select(std::move(profile));
        Result<> added =
            loaded ? comparison.add(side, loaded->profile, loaded->metric) : loaded.error();
        if (!added) return within(path, added.error());
        // What was lost, or has no name, can pass for a change.
        for (const std::string& line :
             formats::list_losses_and_warnings(loaded->profile.recording)) {
            console.note(format("{}: {}", path, line));
            warnings_.push_back(format("{}: {}", base_name(path), line));
        }
        if (embeds_source_ || serves_) {
            debuginfo::SourceRoots roots(server_options_.source_folders, loaded->profile);
            roots.distrust(loaded->profile, input_.symbols());
            roots.embed(loaded->profile, loaded->metric);
        }
        if (makes_page()) page_.add(side, std::move(loaded->profile), loaded->metric);
        return {};
    }

    Result<> write_page(const diff::Comparison& comparison, Output& output) const {
        auto name_of = [](const std::vector<std::string>& paths) {
            std::string_view first = paths[0];
            if (first.size() > 1 && first.ends_with('/')) first.remove_suffix(1);
            return paths.size() == 1 ? std::string(base_name(first))
                                     : format("{} and {} more", base_name(first), paths.size() - 1);
        };
        std::string title = format("{} to {}", name_of(sides_[0]), name_of(sides_[1]));
        return page_.write(comparison, std::move(title), warnings_, output);
    }

    Result<> serve_page(const diff::Comparison& comparison, Console& console) {
        server_options_.write_page = [&](Output& output) { return write_page(comparison, output); };
        server_options_.on_ready = print_address;
        profile::Profile none;
        return serve::serve(none, server_options_, console);
    }

    Result<diff::Differences> compare(Console& console) {
        launch::survive_file_size_limit();
        SONDE_TRY(check_output(output_, {&input_.symbols().program, 1}));
        diff::Comparison comparison(is_inclusive_, input_.selects_all());
        for (diff::Side side : {diff::Side::kOld, diff::Side::kNew}) {
            SONDE_ASSIGN(std::vector<std::string> runs, list_runs(sides_[raw(side)]));
            SONDE_TRY(check_output(output_, runs));
            for (const std::string& path : runs)
                SONDE_TRY(add_run(comparison, side, path, console));
        }
        diff::Differences differences = comparison.judge();
        formats::TextOptions text{.full_names = full_names_};
        if (limit_ >= 0 || as_json_) text.limit = static_cast<size_t>(std::max(limit_, 0.0));
        if (output_.empty()) fit_to(Stream::kOut, text);
        console.clear();
        bool draws = output_.ends_with(".svg");
        auto write = [&](Output& output) {
            if (makes_page()) return write_page(comparison, output);
            if (draws) return write_flames(comparison, differences, text, output);
            return (as_json_ ? diff::write_json : diff::write_table)(differences, text, output);
        };
        if (!serves_) SONDE_TRY(write_out(output_, write));
        std::vector<std::string> summary = summarize(differences);
        size_t shown = draws || makes_page() ? 1 : summary.size();
        for (const std::string& line : std::span(summary).first(shown)) console.note(line);
        if (serves_) SONDE_TRY(serve_page(comparison, console));
        return differences;
    }

    std::vector<std::string> both_;
    std::array<std::vector<std::string>, 2> sides_;
    std::string output_;
    bool as_json_ = false;
    bool is_inclusive_ = false;
    bool full_names_ = false;
    bool serves_ = false;
    bool embeds_source_ = false;
    /// These are negative unless they are given.
    double threshold_ = -1;
    double limit_ = -1;
    InputFlags input_;
    ServerFlags server_;
    serve::Options server_options_;
    diff::Page page_;
    std::vector<std::string> warnings_;
};

}  // namespace

std::unique_ptr<Subcommand> make_diff() { return std::make_unique<Diff>(); }

}  // namespace sonde::cli
