#include <cmath>
#include <map>

#include "formats/text/text.hpp"
#include "formats/text/wait_summary.hpp"
#include "profile/costs.hpp"
#include "profile/heap_period.hpp"
#include "profile/waits/waits.hpp"

namespace sonde::formats {
namespace {

using namespace profile;
using journal::EngineId;
using journal::LossCause;
using journal::WalkEnd;
using Lines = std::vector<std::string>;

struct Totals {
    uint64_t samples = 0;
    /// Of the CPU time, if the profile has that.
    Nanoseconds sampled = 0;
    Nanoseconds waited = 0;
    /// CPU time that the profile has under a cut, in place of samples.
    Nanoseconds unsampled = 0;
};

double percent(int64_t part, int64_t whole) {
    return 100 * static_cast<double>(part) / static_cast<double>(whole);
}

bool is_imported(const Recording& recording) {
    return recording.method.engine == EngineId::kPerfRecord;
}

std::string headline(const Profile& profile, const Metric& metric, Totals totals) {
    const Recording& recording = profile.recording;
    std::string line = format("{} cover{} {}", counted(totals.samples, "sample"),
                              totals.samples == 1 ? "s" : "", metric.text(totals.sampled));
    if (metric.name != "cpu") line += format(" ({})", printable(metric.name));
    if (metric.name == "samples") line = counted(static_cast<uint64_t>(totals.sampled), "sample");
    if (recording.cpu_time > 0 && metric.unit == Metric::Unit::kNanoseconds) {
        line += format(" of {} CPU time ({:.1f}%)", duration_text(recording.cpu_time),
                       percent(totals.sampled, recording.cpu_time));
    }
    if (totals.waited > 0) line += format(" and {} of waiting", duration_text(totals.waited));
    if (recording.duration > 0) line += format(", in {}", duration_text(recording.duration));
    if (!recording.engine.empty()) line += format(" [{}]", printable(recording.engine));
    return line;
}

void add_losses(const Recording& recording, Lines& lines) {
    auto add = [&](LossCause cause, std::string_view noun, std::string_view explanation) {
        uint64_t count = recording.losses[raw(cause)];
        if (count != 0) lines.push_back(format("lost: {} {}", counted(count, noun), explanation));
    };
    add(LossCause::kRingFull, "sample",
        is_imported(recording) ? "because a ring was full. Give perf record a larger -m"
        : recording.method.engine == EngineId::kBpf ? "because the ring was full. Lower --rate"
        : recording.method.has_fixed_period
            ? "because a ring was full. Raise --count or ulimit -l, or lower --stack-copy"
            : "because a ring was full. Lower --rate or --stack-copy, or raise ulimit -l");
    if (uint64_t skipped = recording.losses[raw(LossCause::kSkipped)]; skipped != 0) {
        lines.push_back(
            format("skipped: {} that the kernel never took, as when its timer fires late",
                   counted(skipped, "sample")));
    }
    add(LossCause::kDropped, "sample", "that the hardware dropped");
    add(LossCause::kThrottled, "time",
        is_imported(recording) || recording.method.has_fixed_period
            ? "that the kernel throttled sampling. Sample less often"
            : "that the kernel throttled sampling. Lower --rate");
    add(LossCause::kMappingRecords, "record",
        "of mappings and processes because a ring was full. Raise ulimit -l");
    add(LossCause::kBacklog, "sample",
        "that came faster than the library could store them. Lower the rate");
    add(LossCause::kNotWritten, "sample",
        "that could not be written to the journal. Free the disk, or rotate");
    add(LossCause::kAllocations, "heap sample",
        "while the library's thread was stuck or out of memory; their blocks count for nothing");
    add(LossCause::kTraceEvents, "event",
        "because ETW's buffers were full. Give it more or larger buffers");
    add(LossCause::kMarkers, "marker", "that came too fast");
    add(LossCause::kLabels, "set", "of labels that changed too fast; their samples are kept");
}

void add_warnings(const Recording& recording, Lines& lines) {
    constexpr size_t kMaxWarnings = 10;
    std::span warnings(recording.warnings);
    for (const std::string& warning : warnings.first(std::min(warnings.size(), kMaxWarnings)))
        lines.push_back("warning: " + printable(warning));
    if (warnings.size() > kMaxWarnings)
        lines.push_back("and " + counted(warnings.size() - kMaxWarnings, "more warning"));
}

void add_missing_time(const Profile& profile, Totals totals, Nanoseconds interval, Lines& lines) {
    const Recording& recording = profile.recording;
    // Less than this is the ordinary error of sampling.
    Nanoseconds noticeable = std::max(recording.cpu_time / 50, 2 * interval);
    Nanoseconds missing = recording.cpu_time - totals.sampled - totals.unsampled;
    auto add = [&](Nanoseconds time, std::string_view cause) {
        time = std::min(time, missing);
        missing -= time;
        if (time < noticeable) return;
        lines.push_back(format("missing: {} ({:.0f}%) {}", duration_text(time),
                               percent(time, recording.cpu_time), cause));
    };
    auto intervals = [&](double count) {
        return static_cast<Nanoseconds>(
            std::min(count * static_cast<double>(interval), static_cast<double>(kMaxAmount)));
    };
    if (missing <= 0) return;
    if (recording.method.samples_one_mode)
        return add(missing, "that the event's modifiers leave out, or without samples");
    EngineId engine = recording.method.engine;
    // The engines that stop threads need no permission for time in the kernel.
    if (!recording.samples_kernel && engine != EngineId::kTimer && engine != EngineId::kSuspend) {
        add(recording.kernel_time,
            "in the kernel, which this user may not sample. Run as root, or set "
            "kernel.perf_event_paranoid to 1");
    }
    double lost = 0;
    for (LossCause cause : {LossCause::kRingFull, LossCause::kBacklog, LossCause::kNotWritten})
        lost += static_cast<double>(recording.losses[raw(cause)]);
    add(intervals(lost), "in the lost samples");
    switch (engine) {
        case EngineId::kSignal:
        case EngineId::kTimer:
            return add(missing,
                       "without samples: while processes start and exit, or in threads and "
                       "programs that ended before they were found");
        case EngineId::kSuspend:
            return add(missing,
                       "without samples: at the ends of threads, in bursts that fell between two "
                       "polls, or in processes that may not be traced. Raise --rate");
        case EngineId::kBpf: return add(missing, "without samples, as when timers came late");
        case EngineId::kEtw:
            return add(missing, "without samples: in short threads, or while interrupts were off");
        default: break;
    }
    if (recording.losses[raw(LossCause::kThrottled)] != 0) add(missing, "while throttled");
    // Each thread starts a whole interval from its first sample on every CPU that it visits.
    add(intervals(2 * static_cast<double>(profile.threads.size())),
        format("at the ends of {}: one that runs for less than {} is never sampled. Raise --rate",
               counted(profile.threads.size(), "thread"), duration_text(interval)));
    add(missing,
        format("without samples: {}in short threads, in a setuid program, while a process exits, "
               "or when timers came "
               "late",
               recording.samples_kernel ? "" : "in the kernel, which this user may not sample, "));
}

void add_coarseness(const Profile& profile, Index metric, Totals totals, Lines& lines) {
    constexpr int64_t kCoarse = 8;
    if (profile.recording.method.engine != EngineId::kSuspend) return;
    int64_t count = 0;
    for (const Thread& thread : profile.threads) {
        for (size_t row = 0; row < thread.samples.time.size(); row++)
            count += thread.samples.values[metric][row] != 0
                         ? static_cast<int64_t>(thread.samples.count_at(row))
                         : 0;
    }
    if (count == 0 || totals.sampled / count / kCoarse < profile.metrics[metric].interval) return;
    lines.push_back(format(
        "coarse: the CPU time rests on {} of {} each, so its shares are rough. Record for longer",
        counted(static_cast<uint64_t>(count), "sample"), duration_text(totals.sampled / count)));
}

/// The cuts of one cause.
struct CutSum {
    WalkEnd cause = WalkEnd::kUnknown;
    uint64_t amount = 0;
};

/// By the text of each cause, the sum of `amount_of` over the rows whose stacks are cut.
template <class AmountOf>
std::map<std::string_view, CutSum> count_cuts(const Profile& profile, AmountOf amount_of) {
    std::vector<uint64_t> counts(profile.stacks.size());
    for (const Thread& thread : profile.threads) {
        for (size_t row = 0; row < thread.samples.stack.size(); row++) {
            if (Index stack = thread.samples.stack[row]; stack != kNone)
                counts[stack] += amount_of(thread.samples, row);
        }
    }
    std::map<std::string_view, CutSum> causes;
    for (Index stack = next_index(counts); stack-- > 0;) {
        if (Index parent = profile.stacks[stack].parent; parent != kNone) {
            counts[parent] += counts[stack];
            continue;
        }
        const Cut* cut = counts[stack] != 0 ? profile.cut_of(profile.function_of(stack)) : nullptr;
        if (cut != nullptr)
            causes.try_emplace(cut->text, CutSum{cut->cause}).first->second.amount += counts[stack];
    }
    return causes;
}

std::string_view remedy_for(WalkEnd cause, const Recording& recording, bool is_time) {
    if (!is_imported(recording)) {
        // Only perf samples on events.
        return cause == WalkEnd::kStackCopy && is_time && recording.method.engine != EngineId::kBpf
                   ? "--engine signal or timer, or for the library SONDE_ENGINE=signal"
                   : "";
    }
    switch (cause) {
        case WalkEnd::kStackCopy: return "perf record --call-graph dwarf,65528";
        case WalkEnd::kNoFramePointer:
        case WalkEnd::kNoCallGraph: return "perf record --call-graph dwarf";
        case WalkEnd::kWaitUnseen: return "add -e context-switches/period=1/ to perf record";
        default: return {};
    }
}

template <class CountOf>
void add_cuts(const Profile& profile, Index metric, Lines& lines, Totals totals, CountOf count_of) {
    // Samples differ in weight, and deep stacks have the heaviest. Waits are samples too.
    Index wall = totals.waited > 0 ? profile.metric_named("wall") : metric;
    auto weights = count_cuts(
        profile, [&](const Samples& samples, size_t row) { return samples.values[wall][row]; });
    int64_t whole = std::max<int64_t>(totals.sampled + totals.waited, 1);
    for (auto [text, sum] : count_cuts(profile, count_of)) {
        auto [cause, count] = sum;
        if (is_unsampled(cause)) continue;
        lines.push_back(format("cut: {} ({:.1f}%): {}", counted(count, "stack"),
                               percent(static_cast<int64_t>(weights[text].amount), whole),
                               printable(text)));
        if (std::string_view remedy = remedy_for(
                cause, profile.recording, profile.metrics[0].unit == Metric::Unit::kNanoseconds);
            !remedy.empty())
            lines.back() += format(". To get them whole: {}", remedy);
    }
}

/// Moves the rows that stand for no sample out of `totals`, and describes them.
template <class CountOf>
Lines take_unsampled(const Profile& profile, Index metric, Totals& totals, CountOf count_of) {
    // Less than this part of the time is not worth a line.
    constexpr int64_t kNoticeable = 200;
    for (auto [text, sum] : count_cuts(profile, count_of))
        totals.samples -= is_unsampled(sum.cause) ? sum.amount : 0;
    auto value_of = [&](const Samples& samples, size_t row) { return samples.values[metric][row]; };
    int64_t whole = totals.sampled;
    constexpr std::string_view kKernelRemedy =
        ". To see its callers, run as root, or set kernel.perf_event_paranoid to 1";
    auto lacks_permission = [&](WalkEnd cause) {
        return cause == WalkEnd::kInKernel && !profile.recording.samples_kernel;
    };
    Lines lines;
    for (auto [text, sum] : count_cuts(profile, value_of)) {
        if (!is_unsampled(sum.cause)) continue;
        auto time = static_cast<int64_t>(sum.amount);
        totals.sampled -= time;
        totals.unsampled += time;
        if (whole > 0 && time >= whole / kNoticeable)
            lines.push_back(format("unsampled: {} ({:.1f}%): {}{}",
                                   profile.metrics[metric].text(time), percent(time, whole),
                                   printable(text),
                                   lacks_permission(sum.cause) ? kKernelRemedy : ""));
    }
    return lines;
}

int64_t total_of(const Profile& profile, Index metric) {
    int64_t total = 0;
    for (const Thread& thread : profile.threads) total += thread_weight(thread, metric);
    return total;
}

std::string heap_headline(const Profile& profile) {
    using enum HeapMetric;
    std::string line;
    auto add = [&](HeapMetric which, std::string_view before, std::string_view after) {
        Index metric = profile.metric_named(kHeapMetricNames[raw(which)]);
        if (metric == kNone) return;
        auto total = static_cast<uint64_t>(total_of(profile, metric));
        bool is_bytes = profile.metrics[metric].unit == Metric::Unit::kBytes;
        line += format("{}{}{}", line.empty() ? "" : before,
                       is_bytes ? size_text(total) : counted(total, "object"), after);
    };
    add(kLiveBytes, "", " live");
    add(kLiveObjects, " in ", "");
    Interned<Index> heaps;
    for (const Thread& thread : profile.threads) {
        if (!thread.samples.stack.empty()) heaps.intern(thread.process);
    }
    add(kPeakBytes, ", ", heaps.size() > 1 ? " summed over each process's peak" : " at the peak");
    add(kAllocBytes, ", ", " allocated");
    add(kAllocObjects, " in ", "");
    const Recording& recording = profile.recording;
    if (recording.duration > 0) line += format(", in {}", duration_text(recording.duration));
    if (recording.heap_interval == 1) line += " [every block]";
    if (recording.heap_interval > 1)
        line += format(" [a sample every {}]", size_text(recording.heap_interval));
    return line;
}

/// Processes need not peak together, and a filter may have left only a part of a heap.
void add_highest_sum(const Profile& profile, Lines& lines) {
    constexpr int64_t kNegligiblePart = 50;
    Index peak = HeapColumns(profile).column(HeapMetric::kPeakBytes);
    int64_t highest = highest_sum_of_heaps(profile);
    if (peak == kNone || highest == 0 ||
        std::abs(total_of(profile, peak) - highest) <= highest / kNegligiblePart)
        return;
    auto heaps = std::ranges::count_if(
        profile.processes, [](const Process& process) { return !process.heap_sizes.empty(); });
    lines.push_back(
        format("{} held at most {} at one time",
               heaps > 1 ? format("the {} processes together", heaps) : "the whole heap",
               size_text(static_cast<uint64_t>(highest))));
}

Lines summarize_heap(const Profile& profile, Index metric) {
    const Recording& recording = profile.recording;
    Lines lines{heap_headline(profile)};
    add_highest_sum(profile, lines);
    add_losses(recording, lines);
    if (recording.losses[raw(LossCause::kNotWritten)] != 0)
        lines.emplace_back(
            "stale: what is live may be as of the last time that the journal could be written");
    auto value_of = [&](const Samples& samples, size_t row) { return samples.values[metric][row]; };
    int64_t total = total_of(profile, metric);
    for (auto [text, sum] : count_cuts(profile, value_of)) {
        auto part = static_cast<int64_t>(sum.amount);
        lines.push_back(format("cut: the stacks of {} ({:.1f}%): {}",
                               profile.metrics[metric].text(part), percent(part, total),
                               printable(text)));
    }
    Index allocated = profile.metric_named("alloc-bytes");
    Index peak = profile.metric_named("peak-bytes");
    if (total == 0 && peak != kNone && total_of(profile, peak) != 0 && metric != allocated) {
        lines.emplace_back(
            "no sampled block is live at the end. --metric peak-bytes shows the most that was, and "
            "--metric alloc-bytes what was allocated");
    } else if (total == 0 && allocated != kNone && total_of(profile, allocated) != 0) {
        lines.emplace_back(
            "no sampled block is live. --metric alloc-bytes shows what was allocated");
    } else if (total == 0 && recording.is_part) {
        lines.emplace_back("no sampled block is in this part of the profile");
    } else if (total == 0 && recording.heap_interval != 0 && recording.warnings.empty()) {
        lines.emplace_back(
            recording.heap_interval == 1
                ? "no block was seen. The program may have an allocator of its own"
                : "no block was sampled. Try a shorter heap interval; if that shows none, the "
                  "program has an allocator of its own");
    }
    if (Index cpu = profile.metric_named("cpu"); cpu != kNone && total_of(profile, cpu) != 0)
        lines.push_back(format("{} of CPU time was sampled too: --metric cpu",
                               duration_text(total_of(profile, cpu))));
    return lines;
}

Lines summarize_time(const Profile& profile, Index metric) {
    Totals totals;
    Index wall = profile.metric_named("wall");
    Index cpu = profile.metric_named("cpu");
    Index blocking = profile.metric_named("blocking");
    bool has_waits =
        wall != kNone && cpu != kNone && (metric == wall || metric == cpu || metric == blocking);
    bool has_several = has_several_events(profile);
    auto count_of = [&, chosen = metric](const Samples& samples, size_t row) {
        bool is_sample = has_several ? samples.values[chosen][row] != 0
                                     : !is_blocking_row(blocking, samples, row);
        return is_sample ? samples.count_at(row) : 0;
    };
    std::string others;
    for (const Metric& other : profile.metrics) {
        if (has_several && &other != &profile.metrics[metric])
            others += (others.empty() ? "" : ", ") + printable(other.name);
    }
    Lines waits = summarize_waits(profile, metric);
    if (has_waits) metric = cpu;
    for (const Thread& thread : profile.threads) {
        if (has_waits) totals.waited += thread_weight(thread, wall) - thread_weight(thread, cpu);
        for (size_t row = 0; row < thread.samples.time.size(); row++)
            totals.samples += count_of(thread.samples, row);
        totals.sampled += thread_weight(thread, metric);
    }
    Lines unsampled = take_unsampled(profile, metric, totals, count_of);
    Lines lines{headline(profile, profile.metrics[metric], totals)};
    // A filter can leave nothing but rows of blocking.
    if (totals.samples == 0 && blocking != kNone && total_of(profile, blocking) != 0)
        lines[0] = duration_text(total_of(profile, blocking)) + " of blocking";
    add_losses(profile.recording, lines);
    lines.insert(lines.end(), unsampled.begin(), unsampled.end());
    if (profile.metrics[metric].unit == Metric::Unit::kNanoseconds)
        add_missing_time(profile, totals, profile.metrics[metric].interval, lines);
    add_coarseness(profile, metric, totals, lines);
    add_cuts(profile, metric, lines, totals, count_of);
    lines.insert(lines.end(), waits.begin(), waits.end());
    if (has_several) lines.push_back("for --metric, it also has " + others);
    return lines;
}

}  // namespace

SampleCounts count_samples(const Profile& profile, Index metric) {
    bool has_several = metric != kNone && has_several_events(profile);
    HeapColumns heap(profile);
    Index objects = profile.metric_named(heap.has(HeapMetric::kAllocObjects) ? "alloc-objects"
                                                                             : "live-objects");
    Index blocking = profile.metric_named("blocking");
    auto count_of = [&](const Samples& samples, size_t row) -> uint64_t {
        if (is_blocking_row(blocking, samples, row)) return 0;
        if (has_several && samples.values[metric][row] == 0) return 0;
        if (objects == kNone || heap.at(samples, row) == HeapValues{}) return samples.count_at(row);
        return std::llround(samples_behind(profile, samples, row, objects));
    };
    SampleCounts counts;
    for (const Thread& thread : profile.threads) {
        for (size_t row = 0; row < thread.samples.time.size(); row++)
            counts.all += count_of(thread.samples, row);
    }
    for (auto [text, sum] : count_cuts(profile, count_of))
        is_unsampled(sum.cause) ? counts.all -= sum.amount : counts.cut += sum.amount;
    for (LossCause cause : {LossCause::kRingFull, LossCause::kDropped, LossCause::kBacklog,
                            LossCause::kNotWritten, LossCause::kAllocations})
        counts.lost += static_cast<double>(profile.recording.losses[raw(cause)]);
    return counts;
}

std::vector<std::string> summarize(const Profile& profile, Index metric) {
    Lines lines = is_heap_metric(profile.metrics[metric]) ? summarize_heap(profile, metric)
                                                          : summarize_time(profile, metric);
    add_warnings(profile.recording, lines);
    return lines;
}

std::vector<std::string> list_losses_and_warnings(const Recording& recording) {
    Lines lines;
    add_losses(recording, lines);
    add_warnings(recording, lines);
    return lines;
}

}  // namespace sonde::formats
