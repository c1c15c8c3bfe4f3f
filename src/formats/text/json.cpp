#include <algorithm>

#include "base/json_writer.hpp"
#include "formats/text/text.hpp"
#include "profile/costs.hpp"
#include "profile/views.hpp"

namespace sonde::formats {

using namespace profile;

Result<> write_json_report(const Profile& profile, const TextOptions& options, Output& output) {
    JsonWriter json(output);
    auto table = [&](std::string_view key, const auto& rows, auto write_row) {
        size_t shown = options.limit == 0 ? rows.size() : std::min(rows.size(), options.limit);
        json.key(key).array(shown, [&](size_t i) { json.object([&] { write_row(rows[i]); }); });
    };
    auto write_cost = [&](Index function, Index file, const Cost& cost) {
        json.key("function").text(profile.function_name(function));
        json.key("library").text_or_null(profile.library_name(function));
        json.key("file").text_or_null(profile.strings[file]);
        json.key("self").integer(cost.self);
        json.key("total").integer(cost.total);
    };
    std::vector<std::pair<int64_t, const Thread*>> threads;
    int64_t total = 0;
    for (const Thread& thread : profile.threads)
        total -= threads.emplace_back(-thread_weight(thread, options.metric), &thread).first;
    std::ranges::sort(threads);

    json.object([&] {
        const Metric& metric = profile.metrics[options.metric];
        SampleCounts counts = count_samples(profile, options.metric);
        json.key("title").text(title_of(profile));
        json.key("metric").text(metric.name);
        json.key("unit").text(Metric::kUnitNames[raw(metric.unit)]);
        json.key("total").integer(total);
        json.key("duration").integer(profile.recording.duration);
        json.key("samples").integer(static_cast<int64_t>(counts.all));
        json.key("lost").number(counts.lost);
        json.key("cut").integer(static_cast<int64_t>(counts.cut));
        std::vector<std::string> summary = summarize(profile, options.metric);
        json.key("summary").array(summary.size(), [&](size_t i) { json.text(summary[i]); });
        table("functions", function_costs(profile, options.metric), [&](const Cost& cost) {
            write_cost(cost.key, profile.functions[cost.key].file, cost);
        });
        table("lines", line_costs(profile, options.metric), [&](const LineCost& line) {
            write_cost(line.function, line.file, line.cost);
            json.key("line").optional(line.line != 0 ? std::optional<int64_t>(line.line)
                                                     : std::nullopt);
            json.key("approximate").literal(line.is_approximate ? "true" : "false");
        });
        table("threads", threads, [&](const auto& row) {
            const Process& process = profile.processes[row.second->process];
            json.key("tid").integer(row.second->tid);
            json.key("name").text(row.second->name);
            json.key("pid").integer(process.pid);
            json.key("process").text(process.name);
            json.key("total").integer(-row.first);
        });
    });
    SONDE_TRY(json.finish());
    return output.write(as_bytes("\n"));
}

}  // namespace sonde::formats
