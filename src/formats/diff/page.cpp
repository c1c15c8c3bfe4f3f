#include "formats/diff/page.hpp"

#include <numeric>

#include "formats/diff/joined_runs.hpp"
#include "formats/diff/reports.hpp"
#include "formats/html/columns.hpp"
#include "formats/html/html.hpp"

namespace sonde::diff {

void Page::add(Side side, profile::Profile profile, Index metric) {
    std::vector<int64_t> weights = stack_weights(profile, metric);
    int64_t without_stack = -std::accumulate(weights.begin(), weights.end(), int64_t{0});
    for (const profile::Thread& thread : profile.threads)
        without_stack += thread_weight(thread, metric);
    weights.push_back(without_stack);
    profile.threads.clear();
    profile.cpu_tracks.clear();
    runs_.push_back({side, std::move(profile), std::move(weights)});
}

Result<> Page::write(const Comparison& comparison, std::string title,
                     std::span<const std::string> notes, Output& output) const {
    Differences differences = comparison.judge();
    JoinedRuns joined = join_runs(comparison, runs_);
    joined.profile.metrics = {differences.metric, {"share", 1, profile::Metric::Unit::kCount}};
    joined.profile.recording.name = std::move(title);
    std::vector<std::string> summary = summarize(differences);
    summary.insert(summary.end(), notes.begin(), notes.end());
    const std::array changes{comparison.judge_functions(false), comparison.judge_functions(true)};

    auto write_verdicts = [&](JsonWriter& json, std::span<const Index> functions, bool of_share) {
        for (size_t inclusive : {0U, 1U}) {
            formats::html::write_column(
                json.key(inclusive != 0 ? "total" : "self"), functions.size(), [&](size_t i) {
                    if (functions[i] == kNone) return false;
                    const StackChange& change = changes[inclusive][joined.codes[functions[i]]];
                    return (of_share ? change.share : change.amount).exceeds_noise;
                });
        }
    };
    auto write_comparison = [&](JsonWriter& json, std::span<const Index> functions) {
        json.key("comparison").object([&] {
            json.key("summary").array(summary.size(), [&](size_t i) { json.text(summary[i]); });
            json.key("divisors").array(2, [&](size_t metric) {
                json.array(2, [&](size_t side) {
                    auto runs = static_cast<double>(differences.runs[side]);
                    json.number(metric == 0 ? runs : runs * kWholeShare);
                });
            });
            json.key("exceedsNoise").array(2, [&](size_t metric) {
                json.object([&] { write_verdicts(json, functions, metric == 1); });
            });
        });
    };
    return formats::write_viewer(joined.profile, {.write_more = write_comparison}, output);
}

}  // namespace sonde::diff
