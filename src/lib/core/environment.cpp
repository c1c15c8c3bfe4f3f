#include "lib/core/environment.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <numeric>

#include "lib/core/heap.hpp"
#include "lib/core/host/dump_signal.hpp"
#include "runtimes/mode.hpp"

namespace sonde::lib {
namespace {

constexpr std::array<std::string_view, 14> kNames{
    "SONDE_OUTPUT",        "SONDE_RATE",      "SONDE_ENGINE",      "SONDE_ROTATE",
    "SONDE_LABELS",        "SONDE_MAX_FILES", "SONDE_MAX_BYTES",   "SONDE_RECORDING",
    "SONDE_HEAP_INTERVAL", "SONDE_HEAP_MMAP", "SONDE_DUMP_SIGNAL", "SONDE_CPU_BUDGET",
    "SONDE_PYTHON",        "SONDE_RUBY"};

size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (char letter : a) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i < row.size(); i++)
            diagonal = std::exchange(row[i], std::min({row[i] + 1, row[i - 1] + 1,
                                                       diagonal + (letter == b[i - 1] ? 0 : 1)}));
    }
    return row.back();
}

Result<> check_spelling(std::string_view name) {
    constexpr size_t kLongest = 32;
    std::string capitals(name.substr(0, kLongest));
    for (char& letter : capitals)
        letter = static_cast<char>(std::toupper(static_cast<uint8_t>(letter)));
    if (!capitals.starts_with("SONDE") || std::ranges::count(kNames, name) != 0) return {};
    std::string_view nearest = std::ranges::min(
        kNames, {}, [&](std::string_view known) { return edit_distance(capitals, known); });
    // Such as SONDE_ROTATION and SONDE_OUT.
    constexpr size_t kStem = std::string_view("SONDE_OUT").size();
    auto kin = std::ranges::find_if(kNames, [&](std::string_view known) {
        return capitals.starts_with(known.substr(0, kStem));
    });
    if (capitals.starts_with("SONDE_FREQ") || capitals == "SONDE_HZ") kin = kNames.begin() + 1;
    if (edit_distance(capitals, nearest) > 2) {
        if (kin == kNames.end()) return {};
        nearest = *kin;
    }
    return fail("there is no variable {}. Did you mean {}?", name, nearest);
}

/// 0, which is the default, if `text` is empty.
Result<double> positive_number(std::string_view name, std::string_view text) {
    if (text.empty()) return 0.0;
    std::string copy(text);
    char* end = nullptr;
    double value = std::strtod(copy.c_str(), &end);
    if (*end != '\0' || !(value > 0))
        return fail("{} takes a number above 0, not \"{}\"", name, text);
    return value;
}

Result<uint64_t> whole_number(std::string_view name, std::string_view text, uint64_t highest) {
    if (text.empty()) return uint64_t{0};
    uint64_t value = parse_number(text).value_or(0);
    if (value != 0 && value <= highest) return value;
    return fail("{} takes a whole number above 0, not \"{}\"", name, text);
}

Result<uint64_t> size_or_default(std::string_view name, std::string_view text) {
    return text.empty() ? uint64_t{0} : parse_size(name, text);
}

Result<> read_heap(HashMap<std::string_view, std::string>& values, sonde_options& options) {
    SONDE_ASSIGN(options.heap_interval,
                 size_or_default("SONDE_HEAP_INTERVAL", values["SONDE_HEAP_INTERVAL"]));
    const std::string& mappings = values["SONDE_HEAP_MMAP"];
    if (!mappings.empty() && mappings != "0" && mappings != "1")
        return fail("SONDE_HEAP_MMAP is 0 or 1, not \"{}\"", mappings);
    if (mappings == "1") options.flags |= SONDE_HEAP_MMAP;
    if (values["SONDE_RATE"] == "0" && has_allocation_functions()) {
        options.flags |= SONDE_NO_CPU;
        values["SONDE_RATE"].clear();
    }
    return {};
}

}  // namespace

Result<std::optional<Settings>> read_environment(std::span<const std::string_view> variables) {
    HashMap<std::string_view, std::string> values;
    for (std::string_view variable : variables) {
        std::string_view name = take_until(variable, '=');
        SONDE_TRY(check_spelling(name));
        if (name.starts_with("SONDE_")) values.try_emplace(name, variable);
    }
    for (std::string_view name : kNames) values.try_emplace(name);
    if (values["SONDE_OUTPUT"].empty()) return std::optional<Settings>();

    sonde_options options = sonde_default_options();
    options.output = values["SONDE_OUTPUT"].c_str();
    options.labels = values["SONDE_LABELS"].c_str();
    options.flags = SONDE_FOLLOW_FORKS;
    if (const std::string& engine = values["SONDE_ENGINE"]; !engine.empty()) {
        options.engine =
            static_cast<uint32_t>(std::ranges::find(kEngineNames, engine) - kEngineNames.begin());
        if (options.engine == kEngineNames.size())
            return fail("SONDE_ENGINE is auto, perf, signal or suspend, not \"{}\"", engine);
    }
    for (std::string_view name : {"SONDE_PYTHON", "SONDE_RUBY"}) {
        if (!runtimes::mode_named(values[name]))
            return fail("{} is mixed, only, full or off, not \"{}\"", name, values[name]);
    }
    SONDE_TRY(read_heap(values, options));
    if (const std::string& name = values["SONDE_DUMP_SIGNAL"]; !name.empty()) {
        auto signal = parse_signal(name);
        if (!signal) return within("SONDE_DUMP_SIGNAL", signal.error());
        options.dump_signal = *signal;
    }
    SONDE_ASSIGN(options.rate, positive_number("SONDE_RATE", values["SONDE_RATE"]));
    SONDE_ASSIGN(options.rotate_seconds, positive_number("SONDE_ROTATE", values["SONDE_ROTATE"]));
    const std::string& budget = values["SONDE_CPU_BUDGET"];
    SONDE_ASSIGN(options.cpu_budget,
                 budget == "0" ? Result(-1.0) : positive_number("SONDE_CPU_BUDGET", budget));
    SONDE_ASSIGN(options.max_bytes, size_or_default("SONDE_MAX_BYTES", values["SONDE_MAX_BYTES"]));
    SONDE_ASSIGN(uint64_t files,
                 whole_number("SONDE_MAX_FILES", values["SONDE_MAX_FILES"], UINT32_MAX));
    options.max_files = static_cast<uint32_t>(files);
    SONDE_ASSIGN(Settings settings, Settings::of(options));
    settings.starts_with_program = true;
    settings.serves_command = !values["SONDE_RECORDING"].empty();
    // The periods of all the command's processes end together.
    settings.rotation_origin = static_cast<Nanoseconds>(
        std::min<uint64_t>(parse_number(values["SONDE_RECORDING"]).value_or(0), INT64_MAX / 2));
    return std::optional(std::move(settings));
}

}  // namespace sonde::lib
