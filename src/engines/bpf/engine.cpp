#include "engines/bpf/engine.hpp"

#include <set>

#include "engines/bpf/interpreters.hpp"
#include "engines/bpf/requirements.hpp"
#include "engines/bpf/stack_hints.hpp"
#include "engines/perf/external/engine.hpp"
#include "os/clock.hpp"

namespace sonde::engines::bpf {
namespace {

using tracking::Moment;

/// Passes the records of the ring to the perf engine, each at its place among perf's own.
class BpfSampler final : public ExternalPerfEngine::Sampler {
public:
    BpfSampler(Feedback& feedback, bool is_verbose)
        : feedback_(feedback), is_verbose_(is_verbose) {}

    journal::EngineId id() const override { return journal::EngineId::kBpf; }
    std::string_view name() const override { return "bpf"; }

    Result<> open(const PerfOptions& options, Nanoseconds interval) override {
        SONDE_ASSIGN(
            programs_,
            Programs::load({.interval = interval,
                            .samples_all = options.is_cpu_wide(),
                            .cgroup = options.scope == PerfScope::kCgroup ? options.pid : -1,
                            .records_waits = options.records_waits,
                            .stack_copy = options.stack_copy}));
        return {};
    }
    void follow(uint32_t pid) override {
        command_ = pid;
        programs_.follow(pid);
    }
    void set_interval(Nanoseconds interval) override { programs_.set_interval(interval); }

    void announce_new_code() override { programs_.announce_new_code(); }

    void show_runtimes(sampling::ProcessRuntimes& runtimes, os::MemoryReader& memory,
                       tracking::Tracker& tracker) override {
        interpreters_.emplace(programs_, runtimes, memory, tracker);
    }
    Nanoseconds update_runtimes() override {
        return interpreters_->update(
            [&](const auto& process) { return !engine_->has_exited(process); });
    }

    void start(PerfEngine& engine) override {
        engine_ = &engine;
        if (engine.waits() != nullptr) engine.waits()->expect_wake_ups();
        programs_.enable();
    }
    void stop() override { programs_.disable(); }
    void finish() override {
        if (!is_verbose_ || sample_count_ == 0) return;
        feedback_.note(format("bpf: {} copied {} bytes of stack on average, into a ring of {}",
                              counted(sample_count_, "sample"), copied_ / sample_count_,
                              size_text(programs_.shared().ring_size)));
    }

    int before_wait() override { return programs_.prepare_wait(); }
    void collect() override {
        if (uint64_t lost = programs_.take_lost())
            engine_->add_unowned_loss(lost, programs_.interval());
        if (programs_.has_lost_switches()) switches_lost_until_ = monotonic_now();
    }

    // The ring is in the order of reservation, which on different CPUs can differ from that of the
    // times. A thread stands still from its sample's time until its reservation, so a later time in
    // between is as true.
    void advance(Nanoseconds time) override {
        Ring& ring = programs_.ring();
        for (Bytes record = ring.peek(); !record.empty(); ring.pop(), record = ring.peek()) {
            const auto& head = *reinterpret_cast<const SampleHead*>(record.data());
            Nanoseconds taken = static_cast<Nanoseconds>(head.time) + engine_->clock_offset();
            if (taken > time) break;
            if ((head.flags & kOfPieces) != 0) {
                interpreters_->add_pieces(record, head);
                continue;
            }
            last_time_ = std::max(last_time_, taken);
            if (switches_lost_until_ != 0 && last_time_ >= switches_lost_until_)
                engine_->on_lost_switches(std::exchange(switches_lost_until_, 0));
            if ((head.flags & kOfSwitch) != 0) {
                take(*reinterpret_cast<const SwitchRecord*>(record.data()));
            } else if ((head.flags & kOfWakeUp) != 0) {
                take(*reinterpret_cast<const WakeUpRecord*>(record.data()));
            } else {
                take(record, head, {head.pid, head.tid, last_time_});
            }
        }
    }

    bool replaces(Moment /*moment*/, Nanoseconds /*weight*/, bool /*is_in_kernel*/,
                  const tracking::RawStack& /*stack*/) override {
        return false;
    }
    void forget(Moment moment, bool is_exec) override {
        if (is_exec || moment.pid == moment.tid) hints_.forget(moment.pid);
        if (interpreters_) interpreters_->forget(moment, is_exec);
    }

private:
    void take(const SwitchRecord& record) {
        const SampleHead& head = record.head;
        engine_->add_switch({.out = true, .preempted = (head.flags & kIsPreempted) != 0},
                            {head.pid, head.tid, last_time_}, head.cpu);
        engine_->add_switch({}, {record.next_pid, record.next_tid, last_time_}, head.cpu);
    }

    void take(const WakeUpRecord& record) {
        using enum decoders::WakeUp::Waker;
        engine_->waits()->on_wake_up(record.head.tid, last_time_,
                                     {record.waker_tid != 0       ? kThread
                                      : record.is_by_signal != 0  ? kSignal
                                      : record.is_by_program != 0 ? kUnknown
                                                                  : kNobody,
                                      record.waker_pid, record.waker_tid, record.futex});
    }

    void add_wait(const Sample& sample, Moment moment, const tracking::RawStack& stack) {
        const auto& registers = sample.registers;
        tracking::SystemCall call{
            (sample.head.flags & kIs32Bit) != 0 ? -1 : static_cast<int32_t>(registers[kCallNumber]),
            {registers[kFirstArgument], registers[kSecondArgument], registers[kThirdArgument],
             registers[kFourthArgument]}};
        if (decoders::Waits* waits = engine_->waits_of(moment))
            waits->on_stack(moment, stack, tracking::cause_of(call), sample.head.weight > 1);
    }

    void take(Bytes record, const SampleHead& head, Moment moment) {
        Nanoseconds weight = programs_.interval() * head.weight;
        if (!engine_->wants_sample(moment, (head.flags & kIsExiting) != 0)) {
            // Sonde's own code starts the command, and is no part of the recording.
            bool is_starting = head.pid == command_ && (head.flags & kIsBeforeExec) != 0;
            if (is_starting || (head.flags & kOfWait) != 0) return;
            // Only a sample in user code shows that a process is not merely starting or ending.
            if ((head.flags & kInKernel) == 0) unfollowed_.insert(head.pid);
            if (unfollowed_.contains(head.pid)) engine_->add_unfollowed_sample(moment, weight);
            return;
        }
        unfollowed_.erase(head.pid);
        if ((head.flags & kNoRoom) != 0) return engine_->add_lost_sample(moment, weight);

        const auto& sample = *reinterpret_cast<const Sample*>(record.data());
        perf::Sample fields;
        fields.time = static_cast<uint64_t>(moment.time);
        fields.in_kernel = (head.flags & (kInKernel | kOfWait)) != 0;
        fields.callchain.bytes.first =
            record.subspan(sizeof sample, sample.kernel_frame_count * sizeof(Address));
        fields.user_registers.abi = (head.flags & kHasUserPart) == 0 ? PERF_SAMPLE_REGS_ABI_NONE
                                    : (head.flags & kIs32Bit) != 0   ? PERF_SAMPLE_REGS_ABI_32
                                                                     : PERF_SAMPLE_REGS_ABI_64;
        stack_.assign(record, interpreters_ ? interpreters_->runtime_of(sample) : nullptr);
        tracking::RawStack stack = engine_->unwind(fields, moment, stack_);
        hints_.learn(sample, stack_.use(), stack.end);
        Moment shown =
            interpreters_ ? interpreters_->add_frames(sample, stack_, moment, stack) : moment;
        if ((head.flags & kOfWait) != 0) return add_wait(sample, moment, stack);

        sample_count_++;
        for (const Stretch& stretch : std::span(sample.stretches).first(sample.stretch_count))
            copied_ += stretch.size;
        engine_->count_sample(moment, weight);
        engine_->add_sample(shown, stack, {weight}, head.cpu);
    }

    Feedback& feedback_;
    bool is_verbose_;
    Programs programs_;
    StackHints hints_{programs_};
    CopiedStack stack_;
    std::optional<Interpreters> interpreters_;
    PerfEngine* engine_ = nullptr;
    /// The process that was last given to `follow`.
    uint32_t command_ = 0;
    /// The processes that run without perf's events, as setuid programs do.
    std::set<uint32_t> unfollowed_;
    Nanoseconds last_time_ = 0;
    /// When a gap in the context switches had ended, until the records get that far; otherwise 0.
    Nanoseconds switches_lost_until_ = 0;
    uint64_t sample_count_ = 0;
    uint64_t copied_ = 0;
};

}  // namespace

Opened open_engine(const Request& request, Feedback& feedback) {
    SONDE_TRY(check_requirements());
    return ExternalPerfEngine::open_with(std::make_unique<BpfSampler>(feedback, request.is_verbose),
                                         request, feedback);
}

}  // namespace sonde::engines::bpf
