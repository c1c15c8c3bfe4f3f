#include "profile/diff/runs.hpp"

#include <algorithm>

#include "profile/heap.hpp"
#include "profile/migration.hpp"
#include "profile/namesakes.hpp"

namespace sonde::diff {
namespace {

using namespace profile;

/// Empty if it is unknown, as for JIT code.
std::string build_of(const Profile& profile, Index function) {
    Index index = profile.functions[function].library;
    if (index == kNone) return "";
    const Library& library = profile.libraries[index];
    return to_hex(library.identity.build_id) + library.debug_id;
}

/// Tells how much each row of a profile owes to chance.
class SamplingError {
public:
    SamplingError(const Profile& profile, Index metric)
        : profile_(profile),
          metric_(metric),
          measured_(profile.metrics[metric]),
          cpu_(measured_.name == "wall" ? profile.metric_named("cpu") : kNone) {}

    double variance(const Samples& samples, size_t row, bool is_placeholder) const {
        auto weight = static_cast<double>(samples.values[metric_][row]);
        double count = samples_behind(profile_, samples, row, metric_);
        // Sampling by bytes never varies by more than this, and recording every block not at all.
        if (auto interval = static_cast<double>(profile_.recording.heap_interval);
            interval != 0 && is_heap_metric(measured_) && measured_.unit == Metric::Unit::kBytes)
            return weight * std::min(weight / count, interval);
        if (measured_.unit != Metric::Unit::kNanoseconds) return weight * weight / count;
        // Clocks measure waits and unsampled time. So a long row of those is no rare, heavy sample,
        // and is at least as certain as one sample for each interval.
        double sampled = is_placeholder  ? 0
                         : cpu_ == kNone ? weight
                                         : static_cast<double>(samples.values[cpu_][row]);
        double clocked = std::max(weight - sampled, 0.0);
        return sampled * sampled / count +
               clocked * std::min(clocked, static_cast<double>(measured_.interval));
    }

private:
    const Profile& profile_;
    Index metric_;
    const Metric& measured_;
    /// The part of the metric that is sampled, if not all of it is.
    Index cpu_;
};

}  // namespace

Index Runs::intern(Code::Kind kind, std::string_view name) {
    auto [entry, is_new] = code_numbers_.try_emplace({kind, std::string(name)}, next_index(codes_));
    if (is_new) codes_.push_back({kind, std::string(name)});
    return entry->second;
}

/// Returns the code of each function.
std::vector<Index> Runs::add_codes(const Profile& profile) {
    using enum Code::Kind;
    std::vector<bool> in_kernel(profile.functions.size());
    for (const Frame& frame : profile.frames) {
        Index library = profile.functions[frame.function].library;
        if (frame.category == Category::kKernel ||
            (library != kNone && category_of(profile.libraries[library]) == Category::kKernel))
            in_kernel[frame.function] = true;
    }
    std::vector<std::string> distinct_names = names_across_libraries(profile);
    std::vector<Index> codes;
    codes.reserve(profile.functions.size());
    for (Index function = 0; function < profile.functions.size(); function++) {
        const std::string& name = profile.function_name(function);
        std::optional<std::string_view> module = module_in_address(name);
        Code::Kind kind = is_placeholder(name)  ? kPlaceholder
                          : in_kernel[function] ? kKernel
                          : module              ? kAddress
                                                : kNamed;
        Index coarser = kind == kKernel ? intern(kPlaceholder, "[kernel]") : kNone;
        if (kind == kAddress) {
            std::string_view binary = module->empty() ? profile.library_name(function) : *module;
            coarser = intern(kPlaceholder, format("[code without names{}{}]",
                                                  binary.empty() ? "" : " in ", binary));
            codes_[coarser].library = profile.library_name(function);
            std::string build = build_of(profile, function);
            if (std::string& known = builds_.try_emplace(coarser, build).first->second;
                known != build)
                known.clear();
        }
        codes.push_back(intern(kind, kind == kNamed ? distinct_names[function] : name));
        codes_[codes.back()].library = profile.library_name(function);
        codes_[codes.back()].coarser = coarser;
    }
    return codes;
}

Result<> Runs::add(Side side, const Profile& profile, Index metric) {
    const Metric& measured = profile.metrics[metric];
    if (runs_.empty()) metric_ = measured;
    if (measured.name != metric_.name || measured.unit != metric_.unit)
        return fail(
            "it measures {}, and the runs before it {}. If they have a metric in common, give it "
            "as --metric",
            measured.name, metric_.name);

    std::vector<Index> codes = add_codes(profile);
    std::vector<Index> node_of;
    node_of.reserve(profile.stacks.size());
    for (const Stack& stack : profile.stacks)
        node_of.push_back(nodes_.intern({stack.parent == kNone ? kNone : node_of[stack.parent],
                                         codes[profile.frames[stack.frame].function]}));

    const Recording& recording = profile.recording;
    Run run{.side = side,
            .elapsed = recording.duration,
            .engine = recording.method.engine,
            .samples_kernel = recording.samples_kernel};
    SamplingError error(profile, metric);
    HashMap<Index, Sum> weights;
    for (const Thread& thread : profile.threads) {
        const Samples& samples = thread.samples;
        for (size_t row = 0; row < samples.stack.size(); row++) {
            if (samples.values[metric][row] == 0) continue;
            Index node = samples.stack[row] != kNone ? node_of[samples.stack[row]] : kNone;
            Index leaf = node != kNone ? nodes_[node].frame : kNoCode;
            Sum sum{static_cast<double>(samples.values[metric][row]),
                    error.variance(samples, row, codes_[leaf].kind == Code::Kind::kPlaceholder)};
            run.total += sum;
            if (node != kNone) weights[node] += sum;
        }
    }
    // A heap may well be empty before it grows.
    if (run.total.amount == 0 && !is_heap_metric(measured)) return fail("it has no samples");
    run.weights.assign(weights.begin(), weights.end());
    run.codes = std::move(codes);
    run.grain = run.total.variance / std::max(run.total.amount, 1.0);
    // A whole recording adds up to what the system has measured, however heavy its samples are.
    if (recording.cpu_time != 0 && measured.unit == Metric::Unit::kNanoseconds)
        run.total.variance =
            run.total.amount * std::min(run.grain, static_cast<double>(measured.interval));
    kernel_views_differ_ |= !runs_.empty() && runs_[0].samples_kernel != run.samples_kernel;
    runs_.push_back(std::move(run));
    return {};
}

size_t Runs::count(Side side) const {
    return static_cast<size_t>(std::ranges::count(runs_, side, &Run::side));
}

bool Runs::are_recorded_alike() const {
    return !kernel_views_differ_ && std::ranges::all_of(runs_, [&](const Run& run) {
        return run.engine == runs_[0].engine;
    });
}

bool Runs::differ_in_stops() const {
    auto has_stops = [](const Run& run) {
        return run.engine == journal::EngineId::kTimer || run.engine == journal::EngineId::kSuspend;
    };
    return std::ranges::any_of(runs_, has_stops) && !std::ranges::all_of(runs_, has_stops);
}

Index Runs::shown_as(Index code) const {
    Index coarser = codes_[code].coarser;
    if (coarser == kNone) return code;
    bool differs = codes_[code].kind == Code::Kind::kKernel ? kernel_views_differ_
                                                            : builds_.at(coarser).empty();
    return differs ? coarser : code;
}

}  // namespace sonde::diff
