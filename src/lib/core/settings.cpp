#include "lib/core/settings.hpp"

#include <algorithm>

#include "formats/catalog/catalog.hpp"
#include "in_process/state/labels.hpp"
#include "journal/labels.hpp"
#include "lib/core/heap.hpp"
#include "lib/core/host/dump_signal.hpp"
#include "os/files/paths.hpp"
#include "session/budget.hpp"

namespace sonde::lib {
namespace {

using in_process::ThreadLabels;

Result<std::string> parse_labels(std::string_view text) {
    std::string packed;
    std::vector<std::string_view> keys;
    while (!text.empty()) {
        std::string_view item = trimmed(take_until(text, ','));
        if (item.empty()) continue;
        std::string_view rest = item;
        journal::Label label{trimmed(take_until(rest, '=')), trimmed(rest)};
        if (label.key.empty() || label.value.empty())
            return fail("the label \"{}\" is not KEY=VALUE", item);
        if (label.key.size() > ThreadLabels::kMaxKeySize ||
            label.value.size() > ThreadLabels::kMaxValueSize) {
            return fail("the label \"{}\" is too long: a key has at most {} bytes, and a value {}",
                        label.key, ThreadLabels::kMaxKeySize, ThreadLabels::kMaxValueSize);
        }
        if (std::ranges::count(keys, label.key) != 0)
            return fail("the label \"{}\" is given twice", label.key);
        keys.push_back(label.key);
        if (keys.size() > ThreadLabels::kMaxKeys)
            return fail("there are over {} labels", ThreadLabels::kMaxKeys);
        journal::append_label(packed, label);
    }
    return packed;
}

Result<> set_output(Settings& settings, std::string_view pattern) {
    SONDE_ASSIGN(settings.encoding, encoding_of(pattern));
    pattern = settings.encoding.stem_of(pattern);
    SONDE_ASSIGN(std::string numbered, session::series_pattern(pattern));
    if (!is_absolute(pattern)) {
        SONDE_ASSIGN(std::string folder, working_folder());
        settings.output = session::literal_pattern(join_path(folder, ""));
    }
    settings.output += settings.has_series() ? numbered : pattern;
    return {};
}

Result<> set_heap(Settings& settings, const sonde_options& options) {
    settings.heap_interval = options.heap_interval;
    if (settings.heap_interval == 0 && has_allocation_functions())
        settings.heap_interval = poisson::kDefaultHeapInterval;
    if (settings.heap_interval > poisson::kMaxHeapInterval)
        return fail("the heap interval is at most {}", size_text(poisson::kMaxHeapInterval));
    settings.counts_mappings = (options.flags & SONDE_HEAP_MMAP) != 0;
    settings.samples_cpu = (options.flags & SONDE_NO_CPU) == 0;
    if (settings.counts_mappings && !has_allocation_functions())
        return fail("only libsonde-heap can count mappings");
    if (!settings.samples_cpu && settings.heap_interval == 0)
        return fail("without the CPU, there is nothing to sample. The heap needs libsonde-heap");
    const formats::Format* output_format = settings.encoding.format;
    if (output_format != nullptr && output_format->name == "heap" && settings.heap_interval == 0)
        return fail("a .heap file needs libsonde-heap");
    settings.warning = heap_warning(settings);
    return {};
}

Result<Settings> check(const sonde_options& options) {
    constexpr double kLongestPeriod = 366 * 86400;
    constexpr uint64_t kFewestBytes = 64 * kKiB;
    Settings settings{.engine = options.engine,
                      .paused = (options.flags & SONDE_START_PAUSED) != 0,
                      .follows_forks = (options.flags & SONDE_FOLLOW_FORKS) != 0};
    if (options.engine >= kEngineNames.size()) return fail("there is no engine {}", options.engine);
    if ((options.flags &
         ~uint32_t{SONDE_START_PAUSED | SONDE_FOLLOW_FORKS | SONDE_HEAP_MMAP | SONDE_NO_CPU}) != 0)
        return fail("the flags {:#x} include one that this libsonde does not know", options.flags);
    if (options.reserved != 0) return fail("an option is set that only a later libsonde knows");
    settings.dump_signal = options.dump_signal;
    if (settings.dump_signal != 0) SONDE_TRY(check_dump_signal(settings.dump_signal));
    if (options.rate != 0) settings.rate = options.rate;
    SONDE_TRY(check_rate(settings.rate));
    if (options.rotate_seconds != 0 &&
        !(options.rotate_seconds >= 0.1 && options.rotate_seconds <= kLongestPeriod))
        return fail("rotation takes from 0.1 seconds to a year, not {}", options.rotate_seconds);
    settings.rotation = static_cast<Nanoseconds>(2 * options.rotate_seconds * kSecond + 1) / 2;
    if (!(options.cpu_budget <= 100))
        return fail("the budget is at most 100 percent, not {}", options.cpu_budget);
    settings.cpu_budget = std::max(options.cpu_budget, 0.0);
    if (options.cpu_budget == 0 && (options.rate == 0 || settings.rotation != 0))
        settings.cpu_budget = session::Budget::kUsualPercent;
    if (options.max_bytes != 0) settings.quota.bytes = options.max_bytes;
    if (settings.quota.bytes < kFewestBytes)
        return fail("the limit on bytes is at least {}, not {}", kFewestBytes,
                    settings.quota.bytes);
    if (options.max_files != 0) settings.quota.files = options.max_files;
    SONDE_ASSIGN(settings.labels, parse_labels(options.labels != nullptr ? options.labels : ""));
    if (options.output != nullptr && *options.output != '\0') {
        SONDE_TRY(set_output(settings, options.output));
    } else if (settings.has_series() || settings.follows_forks) {
        return fail("{} needs an output", settings.follows_forks   ? "following forks"
                                          : settings.rotation != 0 ? "rotation"
                                                                   : "a signal for dumps");
    }
    SONDE_TRY(set_heap(settings, options));
    return settings;
}

}  // namespace

Result<session::Encoding> encoding_of(std::string_view path) {
    return with_status(SONDE_ERROR_ARGUMENT,
                       session::Encoding::of(path, formats::library_formats()));
}

Result<> check_rate(double rate) {
    if (rate >= 0.1 && rate <= 10'000) return {};
    return with_status(SONDE_ERROR_ARGUMENT,
                       fail("the rate is from 0.1 to 10000 samples a second, not {}", rate));
}

Result<Settings> Settings::of(const sonde_options& options) {
    return with_status(SONDE_ERROR_ARGUMENT, check(options));
}

}  // namespace sonde::lib
