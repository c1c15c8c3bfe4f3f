#include "profile/building/builder.hpp"

#include "profile/namesakes.hpp"

#include <algorithm>

#include "profile/costs.hpp"
#include "profile/merge.hpp"
#include "profile/migration.hpp"
#include "profile/views.hpp"

namespace sonde::profile {
namespace {

/// The row for `id`, which is added on first sight.
template <class Row>
Row& row_for(HashMap<uint32_t, Index>& known, uint32_t id, std::vector<Row>& rows) {
    auto [entry, added] = known.try_emplace(id, next_index(rows));
    return added ? rows.emplace_back() : rows[entry->second];
}

}  // namespace

void Builder::write(const journal::Event& event) {
    if (raw_.profile.metrics.empty() && !std::holds_alternative<journal::RecordingEvent>(event)) {
        status_ = fail("its events do not begin with a recording's header");
    }
    if (status_) std::visit([this](const auto& typed) { add(typed); }, event);
}

void RawProfile::LibraryUse::use_interim_names() {
    if (interim.entries.empty()) return;
    if (!symbols) symbols.emplace();
    bool lacked_all = symbols->entries.empty();
    for (const auto& [address, entry] : interim.entries) {
        auto found = symbols->entries.find(address);
        if (found == symbols->entries.end() ||
            (found->second.levels.empty() && !entry.levels.empty()))
            symbols->add(address, entry, interim);
    }
    // The warnings say that the binary has gone, which then costs no name.
    auto is_known = [&](uint64_t address) { return symbols->entries.contains(address); };
    if (lacked_all && std::ranges::all_of(addresses, is_known)) symbols->warnings.clear();
    interim = {};
}

Result<RawProfile> Builder::finish() {
    SONDE_TRY(status_);
    if (raw_.profile.metrics.empty())
        return fail("it is truncated: it ends before its first event");

    if (has(raw_.views, journal::View::kPerCpuThreads)) balancer_.expect_cpus();
    balancer_.apply(raw_.profile,
                    [this](journal::WalkEnd cause) { return stack_for_unsampled(cause); });
    raw_.frames = frames_.release();
    for (const journal::FrameEvent& frame : raw_.frames) {
        if (frame.kind == journal::FrameKind::kCode)
            raw_.uses[frame.module].addresses.push_back(frame.value);
    }
    if (raw_.profile.recording.heap_interval != 0) finish_heap();
    if (const auto& metrics = raw_.profile.metrics; !counters_.empty() && metrics[0].interval == 0)
        keep_metrics(raw_.profile, {metrics.end() - std::ssize(counters_), metrics.end()});
    SONDE_TRY(check_limits(raw_.profile));
    choose_busiest_engine();
    if (has(raw_.views, journal::View::kFoldRecursivePrefix)) {
        fold_recursive_prefix(raw_.profile, [&](Index frame) {
            return raw_.frames[frame].kind == journal::FrameKind::kCut;
        });
    }
    jit_code_.apply(raw_);
    return std::move(raw_);
}

void Builder::finish_heap() {
    Profile& profile = raw_.profile;
    if (profile.metrics.back().interval == 0) {
        drop_samples(profile);
        raw_.views &= ~uint32_t{raw(journal::View::kPerCpuThreads)};
    }
    add_heap_rows(profile, heap_.finish());
}

Index Builder::declared(const HashMap<uint32_t, Index>& known, uint32_t id, std::string_view what) {
    auto found = known.find(id);
    return found != known.end() ? found->second : declared(std::vector<Index>{}, id, what);
}

Index Builder::declared(const std::vector<Index>& known, Index id, std::string_view what) {
    if (id < known.size()) return known[id];
    status_ = fail("an event refers to {} {}, which was never declared", what, id);
    return kNone;
}

Nanoseconds Builder::since_start(Nanoseconds time) {
    Nanoseconds elapsed = bounded(bounded(time) - start_);
    raw_.profile.recording.duration = std::max(raw_.profile.recording.duration, elapsed);
    return elapsed;
}

std::optional<Nanoseconds> Builder::end_time(Nanoseconds time) {
    return time == 0 ? std::nullopt : std::optional(since_start(time));
}

void Builder::add(const journal::RecordingEvent& event) {
    segment_frames_.clear();
    segment_stacks_.clear();
    segment_labels_ = {0};
    balancer_.expect_rest(event.cause_of_rest,
                          raw_.profile.label_sets.intern(event.labels_of_rest));
    journal::Method method = event.method.engine != journal::EngineId::kUnknown
                                 ? event.method
                                 : migrate_method(event.engine);
    if (!raw_.profile.metrics.empty()) {
        // A library can change its rate or its engine between segments.
        Recording& recording = raw_.profile.recording;
        list_engine(event.engine);
        recording.method = prevailing(recording.method, method);
        recording.samples_kernel &= event.samples_kernel;
        return;
    }
    start_ = bounded(event.start);
    raw_.views = event.views;
    raw_.explains_waits = event.has_waits && event.explains_waits;
    // The first is the default.
    if (event.has_waits) raw_.profile.metrics.push_back({"wall", event.interval});
    raw_.profile.metrics.push_back({"cpu", event.interval});
    raw_.profile.recording = {.name = event.name,
                              .command = event.command,
                              .method = method,
                              .wall_start = event.wall_start,
                              .samples_kernel = event.samples_kernel,
                              .heap_interval = event.heap_interval};
    list_engine(event.engine);
}

void Builder::list_engine(const std::string& title) {
    constexpr size_t kMaxListed = 200;
    std::string& list = raw_.profile.recording.engine;
    if (list.size() >= kMaxListed || engine_titles_.find(title) != kNone) return;
    engine_titles_.intern(title);
    list += (list.empty() ? "" : "; ") + title;
}

// The engine that has sampled the most CPU time is the likeliest to have missed the rest.
void Builder::choose_busiest_engine() {
    Profile& profile = raw_.profile;
    Index cpu = profile.metric_named("cpu");
    if (process_engines_.empty() || cpu == kNone) return;
    journal::Method& method = profile.recording.method;
    std::map<journal::EngineId, Nanoseconds> times;
    for (const Thread& thread : profile.threads) {
        auto own = process_engines_.find(thread.process);
        times[own != process_engines_.end() ? own->second : method.engine] +=
            thread_weight(thread, cpu);
    }
    auto busiest = std::ranges::max_element(times, {}, [](auto entry) { return entry.second; });
    if (busiest != times.end() && busiest->first != method.engine) method = {busiest->first};
}

void Builder::add(const journal::ProcessEvent& event) {
    Process& process = row_for(processes_, event.id, raw_.profile.processes);
    process = {event.pid,
               event.name,
               since_start(event.start),
               end_time(event.end),
               std::move(process.heap_sizes),
               event.main_tid};
    if (auto parent = processes_.find(event.forked_from); parent != processes_.end())
        jit_code_.inherit(processes_[event.id], parent->second);
    if (event.engine == journal::EngineId::kUnknown) return;
    process_engines_[processes_[event.id]] = event.engine;
    list_engine(event.engine_title);
}

void Builder::add(const journal::ThreadEvent& event) {
    Thread& thread = row_for(threads_, event.id, raw_.profile.threads);
    thread.process = declared(processes_, event.process, "process");
    thread.tid = event.tid;
    thread.name = event.name;
    thread.start = since_start(event.start);
    thread.end = end_time(event.end);
    thread.samples.values.resize(raw_.profile.metrics.size());
}

void Builder::add(const journal::ModuleEvent& event) {
    // The recorder forgets a module that nothing maps, and declares it anew if it comes back.
    Index library = library_keys_.intern(module_key(event)) - 1;
    libraries_[event.id] = library;
    if (library < raw_.uses.size()) return;
    raw_.profile.libraries.push_back({event.kind, event.path, event.cpu, event.identity,
                                      event.boot_id, event.code_shift, event.debug_path,
                                      event.debug_id, event.code_id, false, event.kernel_base,
                                      event.in_kernel});
    raw_.uses.push_back({.module = event.id});
}

void Builder::add(const journal::FrameEvent& event) {
    journal::FrameEvent frame = event;
    if (frame.kind == journal::FrameKind::kCode)
        frame.module = declared(libraries_, event.module, "module");
    if (is_script(frame.kind)) frame.module = declared(scripts_, event.module, "script");
    segment_frames_.push_back(frames_.intern(frame));
}

void Builder::add(const journal::ScriptEvent& event) {
    Profile& profile = raw_.profile;
    scripts_[event.id] =
        profile.functions.intern({profile.strings.intern(name_with_position(event)), kNone,
                                  profile.strings.intern(event.file)});
    raw_.script_languages[scripts_[event.id]] = profile.add_language(
        event.language.empty() ? journal::kDefaultLanguage : std::string_view(event.language));
}

void Builder::add(const journal::SourceEvent& event) {
    raw_.profile.recording.source_digests.insert(event.digest);
}

void Builder::add(const journal::StackEvent& event) {
    Index parent = event.parent == kNone ? kNone : declared(segment_stacks_, event.parent, "stack");
    segment_stacks_.push_back(add_stack({parent, declared(segment_frames_, event.frame, "frame")}));
}

Index Builder::add_stack(Stack stack) {
    // A segment's own stacks are distinct. Merging segments saves much only for the common stacks,
    // which come early, and a table of all would outgrow the CPU's caches.
    constexpr Index kMaxEarlyStacks = 1 << 19;
    std::vector<Stack>& stacks = raw_.profile.stacks;
    bool may_be_early = stack.parent == kNone || stack.parent < kMaxEarlyStacks;
    Index index = may_be_early ? early_stacks_.find(stack) : kNone;
    if (index == kNone) {
        index = next_index(stacks);
        stacks.push_back(stack);
        if (index < kMaxEarlyStacks) early_stacks_.intern(stack);
    }
    return index;
}

void Builder::add(const journal::SampleEvent& event) {
    Index stack = declared(segment_stacks_, event.stack, "stack");
    if (!raw_.explains_waits) return add_sample(event, stack);
    Nanoseconds time = since_start(event.time);
    journal::SampleEvent part = event;
    if (event.waited > 0) {
        // A wait gets a row of its own, since it gets labels of its own.
        part.weight = part.count = 0;
        Nanoseconds span = bounded(event.span != 0 ? event.span : event.waited);
        add_sample(part, stack,
                   {.kind = event.wait_kind,
                    .global_lock = event.global_lock,
                    .start = time - span,
                    .end = time});
        if (event.weight == 0) return;
    }
    part = event;
    part.waited = 0;
    add_sample(part, stack, {.global_lock = event.global_lock});
}

void Builder::add(const journal::BlockEvent& event) {
    WaitDetail detail{.kind = event.wait_kind,
                      .is_glimpse = event.is_glimpse,
                      .culprit = event.culprit,
                      .blocked = bounded(event.weight),
                      .start = since_start(event.start),
                      .end = since_start(event.end)};
    Index stack = declared(segment_stacks_, event.stack, "stack");
    if (raw_.explains_waits && detail.blocked != 0 &&
        (detail.start < detail.end || (event.is_glimpse && detail.start == detail.end)))
        add_sample({.thread = event.thread, .time = event.end}, stack, detail);
}

Index Builder::stack_for_unsampled(journal::WalkEnd cause) {
    return add_stack(
        {kNone, frames_.intern({.kind = journal::FrameKind::kCut, .value = raw(cause)})});
}

void Builder::add(const journal::ThreadUsageEvent& event) {
    if (event.kind != journal::UsageKind::kUnsampled) {
        Balancer::Balance balance{declared(threads_, event.thread, "thread"),
                                  since_start(event.time),
                                  event.cpu,
                                  event.cause,
                                  declared(segment_labels_, event.labels, "label set"),
                                  event.kind == journal::UsageKind::kThreadBalance};
        if (status_) balancer_.add(balance);
        return;
    }
    Index stack = stack_for_unsampled(event.cause);
    balancer_.note_unsampled(stack);
    add_sample(
        {.thread = event.thread, .time = event.time, .weight = event.cpu, .labels = event.labels},
        stack);
}

void Builder::add_sample(const journal::SampleEvent& event, Index stack, WaitDetail detail) {
    Index thread = declared(threads_, event.thread, "thread");
    if (thread == kNone) return;
    Samples& samples = raw_.profile.threads[thread].samples;
    samples.time.push_back(
        std::max(since_start(event.time), samples.time.empty() ? 0 : samples.time.back()));
    samples.stack.push_back(stack);
    if (raw_.explains_waits) samples.waits.push_back(detail);
    for (std::vector<int64_t>& column : samples.values) column.push_back(0);
    size_t cpu_column = samples.values.size() - counters_.size() - 1;
    samples.values[cpu_column].back() = event.weight;
    if (cpu_column != 0) samples.values[0].back() = bounded(event.weight) + bounded(event.waited);
    if (Index column = event.counter != 0 ? declared(counters_, event.counter, "counter") : kNone;
        column != kNone)
        samples.values[column].back() = event.count;
    if (has(raw_.views, journal::View::kPerCpuThreads)) samples.cpus.push_back(event.cpu);
    samples.set_labels(samples.time.size() - 1,
                       declared(segment_labels_, event.labels, "label set"));
}

void Builder::add(const journal::CounterEvent& event) {
    Profile& profile = raw_.profile;
    if (counters_.contains(event.id)) return;
    if (counters_.size() == journal::kMaxCounters || profile.recording.heap_interval != 0) {
        status_ =
            fail("it has over {} counters, or counters beside the heap", journal::kMaxCounters);
        return;
    }
    std::string name = event.name;
    for (int number = 2; is_reserved_metric(name) || profile.metric_named(name) != kNone; number++)
        name = format("{}#{}", event.name, number);
    counters_[event.id] = next_index(profile.metrics);
    profile.metrics.push_back({std::move(name), 1, Metric::Unit::kCount});
    for (Thread& thread : profile.threads)
        thread.samples.values.emplace_back(thread.samples.time.size());
}

void Builder::add(const journal::LossEvent& event) {
    if (raw(event.cause) < journal::kLossCauses)
        raw_.profile.recording.losses[raw(event.cause)] += event.count;
}

void Builder::add(const journal::UsageEvent& event) {
    since_start(event.time);
    raw_.profile.recording.cpu_time = bounded(event.cpu);
    raw_.profile.recording.kernel_time = bounded(event.kernel);
}

void Builder::add(const journal::SymbolsEvent& event) {
    Index library = declared(libraries_, event.module, "module");
    auto symbols = SymbolSet::decode(event.symbols);
    if (!symbols) status_ = symbols.error();
    if (!status_) return;
    RawProfile::LibraryUse& use = raw_.uses[library];
    if (!event.is_interim) {
        use.symbols = *std::move(symbols);
        return;
    }
    for (const auto& [address, entry] : symbols->entries) use.interim.add(address, entry, *symbols);
}

void Builder::add(const journal::EndEvent& event) { since_start(event.time); }

void Builder::add(const journal::LabelsEvent& event) {
    segment_labels_.push_back(raw_.profile.label_sets.intern(event.labels));
}

void Builder::add(const journal::MarkerEvent& event) {
    Index thread = declared(threads_, event.thread, "thread");
    if (thread == kNone) return;
    StringTable& strings = raw_.profile.strings;
    raw_.profile.threads[thread].markers.push_back(
        {since_start(event.start), end_time(event.end), strings.intern(event.name),
         strings.intern(event.text), declared(segment_labels_, event.labels, "label set"),
         event.cpu});
}

void Builder::add(const journal::CodeEvent& event) {
    journal::CodeEvent code = event;
    code.process = declared(processes_, event.process, "process");
    for (Nanoseconds* time : {&code.earliest, &code.time}) *time = bounded(*time) - start_;
    if (status_) jit_code_.add(std::move(code));
}

void Builder::add(journal::HeapEvent event) {
    event.process = declared(processes_, event.process, "process");
    heap_.add(event);
}

void Builder::add(journal::AllocationEvent event) {
    event.thread = declared(threads_, event.thread, "thread");
    event.time = since_start(event.time);
    event.stack = declared(segment_stacks_, event.stack, "stack");
    event.labels = declared(segment_labels_, event.labels, "label set");
    if (status_) heap_.add(event, raw_.profile.threads[event.thread].process);
}

void Builder::add(journal::FreeEvent event) {
    event.process = declared(processes_, event.process, "process");
    event.time = since_start(event.time);
    heap_.add(event);
}

void Builder::add(journal::PeakEvent event) {
    event.process = declared(processes_, event.process, "process");
    heap_.add(event);
}

void Builder::add(const journal::HeapSizeEvent& event) {
    Index process = declared(processes_, event.process, "process");
    if (process == kNone) return;
    std::vector<HeapSize>& sizes = raw_.profile.processes[process].heap_sizes;
    sizes.push_back({std::max(since_start(event.time), sizes.empty() ? 0 : sizes.back().time),
                     bounded(event.bytes)});
}

void Builder::add(const journal::NoteEvent& event) { raw_.profile.recording.warn(event.text); }

}  // namespace sonde::profile
