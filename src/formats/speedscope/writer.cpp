#include <algorithm>

#include "base/json_writer.hpp"
#include "formats/speedscope/speedscope.hpp"
#include "profile/costs.hpp"
#include "profile/namesakes.hpp"
#include "profile/views.hpp"

namespace sonde::formats {
namespace {

using namespace profile;

/// By Metric::Unit.
constexpr std::array<std::string_view, 3> kUnits{"nanoseconds", "bytes", "none"};

void write_thread(const Profile& profile, const Thread& thread, Index metric,
                  Interned<Index>& functions, JsonWriter& json) {
    // Each sample spells out its stack, so neighbours with the same one are joined.
    std::vector<std::pair<Index, int64_t>> runs;
    for (size_t row = 0; row < thread.samples.stack.size(); row++) {
        int64_t weight = thread.samples.values[metric][row];
        if (weight == 0) continue;
        if (runs.empty() || runs.back().first != thread.samples.stack[row])
            runs.emplace_back(thread.samples.stack[row], 0);
        runs.back().second += weight;
    }
    json.key("type").text("sampled");
    json.key("name").text(
        format("{} in {}", title_of(thread), title_of(profile.processes[thread.process])));
    json.key("unit").text(kUnits[raw(profile.metrics[metric].unit)]);
    json.key("startValue").integer(0);
    json.key("endValue").integer(thread_weight(thread, metric));
    std::vector<Index> path;
    json.key("samples").array(runs.size(), [&](size_t i) {
        path.clear();
        for (Index stack = runs[i].first; stack != kNone; stack = profile.stacks[stack].parent)
            path.push_back(functions.intern(profile.function_of(stack)));
        json.array(path.size(), [&](size_t k) { json.integer(path[path.size() - 1 - k]); });
    });
    json.key("weights").array(runs.size(), [&](size_t i) { json.integer(runs[i].second); });
}

}  // namespace

Result<> write_speedscope(const Profile& profile, Index metric, Output& output) {
    std::vector<std::pair<int64_t, const Thread*>> threads;
    for (const Thread& thread : profile.threads) {
        if (int64_t weight = thread_weight(thread, metric); weight > 0)
            threads.emplace_back(-weight, &thread);
    }
    std::ranges::sort(threads);
    Interned<Index> functions;
    std::vector<std::string> names = names_across_libraries(profile);
    JsonWriter json(output);
    json.object([&] {
        json.key("$schema").text("https://www.speedscope.app/file-format-schema.json");
        json.key("exporter").text("Sonde");
        json.key("name").text(title_of(profile));
        json.key("profiles").array(threads.size(), [&](size_t i) {
            json.object(
                [&] { write_thread(profile, *threads[i].second, metric, functions, json); });
        });
        json.key("shared").object([&] {
            json.key("frames").array(functions.size(), [&](size_t i) {
                const Function& function = profile.functions[functions[static_cast<Index>(i)]];
                json.object([&] {
                    json.key("name").text(names[functions[static_cast<Index>(i)]]);
                    if (function.file != 0) json.key("file").text(profile.strings[function.file]);
                });
            });
        });
    });
    return json.finish();
}

}  // namespace sonde::formats
