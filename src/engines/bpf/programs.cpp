#include "engines/bpf/programs.hpp"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/epoll.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <numbers>

namespace sonde::engines::bpf {
namespace {

/// sampler.bpf.c, compiled.
alignas(8) constexpr uint8_t kObject[] = {
#include "sampler.inc"
};

/// Each CPU has two timers, whose rates add up to the wanted one and are in the golden ratio. One
/// timer would keep in step with a program that wakes at round times, or that its own interrupts
/// wake early, and would then always or never find that program at work.
constexpr std::array kIntervalsPerPeriod{std::numbers::phi, std::numbers::phi + 1};

Nanoseconds period_of(size_t timer, Nanoseconds interval) {
    return std::llround(kIntervalsPerPeriod[timer] * static_cast<double>(interval));
}

uint64_t copy_budget_for(Nanoseconds interval) {
    // A copy must not outlast the interval, or the timers would skip periods.
    constexpr Nanoseconds kShortestFullInterval = kMillisecond / 4;
    if (interval < kShortestFullInterval)
        return uint64_t{kBytesPerMillisecond} * static_cast<uint64_t>(interval) /
               kShortestFullInterval;
    return uint64_t{kBytesPerMillisecond} *
           static_cast<uint64_t>(std::max(interval, kMillisecond)) / kMillisecond;
}

size_t choose_ring_size(Nanoseconds interval, size_t cpu_count) {
    // The recorder may be descheduled for this long, or be reading a large binary.
    constexpr Nanoseconds kSlack = 250 * kMillisecond;
    // A larger ring than needed lengthens the pause, since less of it stays in the cache.
    constexpr uint64_t kUsualSample = 16 * kKiB;
    uint64_t wanted = static_cast<uint64_t>(kSlack / interval) * kUsualSample * cpu_count;
    return std::clamp(std::bit_ceil(wanted), 16 * kMiB, 128 * kMiB);
}

Error explain_load_failure(int code) {
    if (code == EPERM) {
        return fail(
            "the kernel denies BPF programs to this process, as it does in a user namespace and "
            "under a security module's policy");
    }
    if (code == ENOMEM || code == EMFILE) return system_error("cannot load its programs", code);
    return system_error("this kernel does not accept its programs, as happens under lockdown",
                        code);
}

}  // namespace

void Programs::Closer::operator()(bpf_object* object) const { bpf_object__close(object); }

int Programs::program(const char* name) const {
    return bpf_program__fd(bpf_object__find_program_by_name(object_.get(), name));
}

int Programs::map(const char* name) const {
    return bpf_object__find_map_fd_by_name(object_.get(), name);
}

Result<Programs> Programs::load(const Options& options) {
    SONDE_ASSIGN(std::vector<int> cpus, perf::online_cpus());
    size_t ring_size = choose_ring_size(options.interval, cpus.size());
    Programs programs;
    SONDE_TRY(programs.load_object(options, ring_size));
    SONDE_TRY(programs.share_memory(options, ring_size));
    SONDE_TRY(programs.open_events(options, cpus));
    return programs;
}

Result<> Programs::load_object(const Options& options, size_t ring_size) {
    if (std::getenv("SONDE_BPF_LOG") == nullptr) libbpf_set_print(nullptr);
    // libbpf would otherwise raise the limit on locked memory, which the command inherits.
    libbpf_set_memlock_rlim(0);
    object_.reset(bpf_object__open_mem(kObject, sizeof kObject, nullptr));
    if (!object_) return system_error("cannot open its programs", errno);
    bpf_map__set_max_entries(bpf_object__find_map_by_name(object_.get(), "ring"),
                             static_cast<uint32_t>(ring_size));
    constexpr uint32_t kMostThreads = 1 << 15;
    if (options.cgroup >= 0 && options.records_waits)
        bpf_map__set_max_entries(bpf_object__find_map_by_name(object_.get(), "cgroup_threads"),
                                 kMostThreads);
    auto load_if = [&](const char* name, bool is_wanted) {
        bpf_program__set_autoload(bpf_object__find_program_by_name(object_.get(), name), is_wanted);
    };
    load_if("on_wake_up", options.records_waits);
    load_if("on_packet", options.records_waits);
    load_if("on_switch", options.records_waits && options.samples_all);
    load_if("on_switch_tracepoint", options.records_waits && !options.samples_all);
    load_if("on_fork", !options.samples_all);
    if (int failure = bpf_object__load(object_.get())) return explain_load_failure(-failure);
    return {};
}

Result<> Programs::share_memory(const Options& options, size_t ring_size) {
    bpf_test_run_opts run{.sz = sizeof run};
    if (bpf_prog_test_run_opts(program("on_load"), &run) != 0) return explain_load_failure(errno);
    SONDE_ASSIGN(shared_, map_memory<Shared>(map("shared_memory"), 0, sizeof(Shared),
                                             PROT_READ | PROT_WRITE));
    if (shared_->pid_namespace == 0) return fail("its programs cannot read the kernel's memory");
    shared_->samples_all = options.samples_all;
    shared_->is_of_cgroup = options.cgroup >= 0;
    shared_->ring_size = ring_size;
    shared_->max_copy = options.stack_copy != 0 ? options.stack_copy : uint32_t{kLargestCopy};
    set_interval(options.interval);

    ring_descriptor_ = map("ring");
    SONDE_ASSIGN(ring_, Ring::map(ring_descriptor_, ring_size));
    wake_ups_ = Handle(::epoll_create1(EPOLL_CLOEXEC));
    epoll_event wanted{.events = EPOLLIN | EPOLLET};
    if (!wake_ups_ || ::epoll_ctl(wake_ups_.get(), EPOLL_CTL_ADD, ring_descriptor_, &wanted) != 0)
        return system_error("cannot wait for its ring", errno);
    return {};
}

Result<> Programs::open_events(const Options& options, std::span<const int> cpus) {
    for (const char* name : {"on_fork", "on_wake_up", "on_packet", "on_switch_tracepoint"}) {
        if (program(name) >= 0 &&
            !links_.emplace_back(bpf_raw_tracepoint_open(nullptr, program(name))))
            return system_error("cannot attach to the kernel's tracepoints", errno);
    }
    auto open = [&](perf_sw_ids event, Nanoseconds period, const char* program_name,
                    std::vector<perf::Event>& events) -> Result<> {
        perf_event_attr attributes{.type = PERF_TYPE_SOFTWARE, .config = event};
        attributes.sample_period = static_cast<uint64_t>(period);
        attributes.disabled = attributes.exclude_idle = true;
        for (int cpu : cpus) {
            SONDE_ASSIGN(perf::Event opened,
                         perf::Event::open(attributes, {options.cgroup, cpu, options.cgroup >= 0}));
            SONDE_TRY(opened.control(PERF_EVENT_IOC_SET_BPF,
                                     static_cast<unsigned long>(program(program_name))));
            events.push_back(std::move(opened));
        }
        return {};
    };
    for (size_t timer = 0; timer < timers_.size(); timer++)
        SONDE_TRY(
            open(PERF_COUNT_SW_CPU_CLOCK, period_of(timer, interval_), "on_timer", timers_[timer]));
    if (program("on_switch") < 0) return {};
    return open(PERF_COUNT_SW_CONTEXT_SWITCHES, 1, "on_switch", switches_);
}

void Programs::follow(uint32_t pid) {
    if (pid < kPidLimit) std::atomic_ref(shared_->targets[pid / 64]) |= uint64_t{1} << pid % 64;
}

// These requests can fail only for a CPU that has gone offline.
void Programs::enable() {
    shared_->reports_switches = 1;
    for (perf::Event& event : switches_) std::ignore = event.enable();
    for (auto& timer : timers_) {
        for (perf::Event& event : timer) std::ignore = event.enable();
    }
}

void Programs::disable() {
    shared_->reports_switches = 0;
    for (auto& timer : timers_) {
        for (perf::Event& event : timer) std::ignore = event.disable();
    }
    for (perf::Event& event : switches_) std::ignore = event.disable();
}

void Programs::set_interval(Nanoseconds interval) {
    interval_ = interval;
    shared_->copy_budget = copy_budget_for(interval);
    for (size_t timer = 0; timer < timers_.size(); timer++) {
        Nanoseconds period = period_of(timer, interval);
        for (perf::Event& event : timers_[timer])
            std::ignore =
                event.control(PERF_EVENT_IOC_PERIOD, reinterpret_cast<uintptr_t>(&period));
    }
}

// A copy into memory that is not in the cache pauses the program for about half as long again.
void Programs::rewind_ring() {
    constexpr uint64_t kCachedPart = kMiB;
    // Until a skipped part has been read, samples have that much less room.
    constexpr uint64_t kLongestSkip = 4 * kMiB;
    while (ring_.peek().empty() && ring_.offset() > kCachedPart) {
        uint64_t size = std::min<uint64_t>(shared_->ring_size - ring_.offset(), kLongestSkip);
        bpf_test_run_opts run{.sz = sizeof run, .ctx_in = &size, .ctx_size_in = sizeof size};
        if (bpf_prog_test_run_opts(program("on_skip"), &run) != 0) return;
    }
}

int Programs::prepare_wait() {
    rewind_ring();
    if (std::atomic_ref(shared_->is_asleep).exchange(1) != 0) return wake_ups_.get();
    // A program has woken us. Taking that edge out could hide a later one, so this one wait ends at
    // any record.
    epoll_event ignored{};
    ::epoll_wait(wake_ups_.get(), &ignored, 1, 0);
    return ring_descriptor_;
}

void Programs::announce_new_code() {
    std::ranges::fill(shared_->seen_code, 0);
    shared_->announces_code = 1;
}

uint64_t Programs::take_lost() { return std::atomic_ref(shared_->lost).exchange(0); }

bool Programs::has_lost_switches() {
    return std::atomic_ref(shared_->lost_switches).exchange(0) != 0;
}

// A hint that cannot be stored costs only a longer copy, or a visible cut.
void Programs::set_stack_end(const PageKey& key, uint64_t end) {
    bpf_map_update_elem(map("stack_ends"), &key, &end, BPF_ANY);
}

bool Programs::set_plan(uint32_t pid, const Plan& plan) {
    return bpf_map_update_elem(map("plans"), &pid, &plan, BPF_ANY) == 0;
}

void Programs::remove_plan(uint32_t pid) { bpf_map_delete_elem(map("plans"), &pid); }

void Programs::set_hints(uint32_t pid, const ProcessHints& hints) {
    bpf_map_update_elem(map("process_hints"), &pid, &hints, BPF_ANY);
}

}  // namespace sonde::engines::bpf
