#include "engines/suspend/in_process_engine.hpp"

#include "in_process/state/threads.hpp"
#include "os/clock.hpp"
#include "unwind/arch.hpp"
#include "unwind/walker.hpp"

namespace sonde::engines::suspend {
namespace {

using State = os::TaskStatus::State;
using journal::WalkEnd;
using unwind::NativeArch;

/// Sampling rounds take at most 1/kWorkerShare of the time, however many threads there are and
/// however deep their stacks.
constexpr int kWorkerShare = 2;

}  // namespace

InProcessSuspendEngine::~InProcessSuspendEngine() {
    if (stack_buffer_ != nullptr) in_process::unmap(stack_buffer_, kMaxStack);
}

Opened InProcessSuspendEngine::open(const Request& request, Feedback& /*feedback*/) {
    return std::make_unique<InProcessSuspendEngine>(request);
}

void InProcessSuspendEngine::describe(journal::RecordingEvent& recording) const {
    recording.interval = interval_;
    recording.engine = format("suspend at {:.5g} Hz", rate_of(interval_));
    recording.method.engine = journal::EngineId::kSuspend;
    // Time in the kernel goes to the code that made the call.
    recording.samples_kernel = true;
}

Result<> InProcessSuspendEngine::start(tracking::Tracker& tracker) {
    tracker_ = &tracker;
    process_ = tracker.find(pid_);
    if (stack_buffer_ == nullptr)
        stack_buffer_ = static_cast<uint8_t*>(in_process::map_zeros(kMaxStack));
    if (stack_buffer_ == nullptr) return fail("there is no memory for copies of stacks");
    SONDE_ASSIGN(debugger_, debugger::Debugger::create());
    debugger::request_low_latency();
    code_.emplace(tracker_->modules()).begin();
    tracker_->keep_threads(*process_, in_process::host_threads(), monotonic_now());
    debugger_->follow(process_->event.pid, true);
    add_births();
    next_round_ = monotonic_now() + interval_ / 2;
    return {};
}

void InProcessSuspendEngine::stop() {
    threads_.clear();
    code_.reset();
    debugger_.reset();
}

void InProcessSuspendEngine::add_births() {
    for (const debugger::Birth& birth : debugger_->births()) {
        auto activity = debugger_->activity(birth.id);
        if (!activity || in_process::is_library_thread(birth.id.tid)) {
            debugger_->forget(birth.id);
            continue;
        }
        Account account(birth.is_old ? *activity : debugger::Activity{}, monotonic_now());
        threads_.insert_or_assign(birth.id.tid, Thread{account});
    }
}

Nanoseconds InProcessSuspendEngine::poll(int /*wake*/, Nanoseconds /*timeout*/) {
    Nanoseconds began = monotonic_now();
    if (!debugger_) return in_process::kForever;
    if (began < next_round_) return next_round_;
    add_births();
    for (auto entry = threads_.begin(); entry != threads_.end();) {
        debugger::ThreadId id{process_->event.pid, entry->first};
        Thread& thread = entry->second;
        // A thread's exit is reported a round later, so that its last markers have been read.
        if (thread.ended_at == 0) {
            if (!visit(id, thread)) thread.ended_at = monotonic_now();
            ++entry;
            continue;
        }
        tracker_->exit({id.pid, id.tid, thread.ended_at});
        debugger_->forget(id);
        entry = threads_.erase(entry);
    }
    code_->space_of(in_process::LoaderLog::version());
    // The gap is random, so that sampling cannot fall into step with a loop of the host's.
    Nanoseconds gap =
        std::max(interval_, kWorkerShare * std::min(monotonic_now() - began, kPollEvery));
    next_round_ = std::max(next_round_, began - gap / 4) +
                  std::uniform_int_distribution(gap / 2, gap * 3 / 2)(random_);
    return next_round_;
}

bool InProcessSuspendEngine::visit(debugger::ThreadId id, Thread& thread) {
    if (monotonic_now() < thread.no_stop_before) return true;
    auto activity = debugger_->activity(id);
    if (activity && *activity == thread.seen) return true;
    auto status = debugger_->status(id);
    if (!activity || !status || status->state == State::kDead) return false;
    thread.seen = *activity;
    if (status->state != State::kRunning) return true;
    std::optional<Copy> taken = copy(id);
    if (!taken) return true;
    Nanoseconds end = monotonic_now();
    thread.seen = taken->activity;
    thread.account.note_stop(thread.seen, taken->time, end);
    thread.no_stop_before = end + std::min(debugger::kRunsPerStop * taken->held, kPollEvery);
    // The thread is blocked, so its CPU time was spent elsewhere. The next sample stands for that
    // time.
    if (taken->position.call == debugger::Position::Call::kInterrupted) return true;
    Nanoseconds weight = thread.account.even_out(thread.account.take_cpu(thread.seen), interval_);
    if (weight == 0) return true;
    tracker_->rename({id.pid, id.tid, taken->time}, status->name);
    write_sample(id, *taken, weight);
    return true;
}

std::optional<InProcessSuspendEngine::Copy> InProcessSuspendEngine::copy(debugger::ThreadId id) {
    if (!debugger_->request_stop(id)) return std::nullopt;
    debugger::Stop stop = *debugger_->next_stop();
    Copy taken{monotonic_now(), *stop.position,
               debugger_->activity(id).value_or(debugger::Activity{}),
               in_process::LoaderLog::version()};
    if (taken.position.call != debugger::Position::Call::kInterrupted) {
        taken.stack = debugger_->read(id, debugger::stack_pointer(taken.position),
                                      {stack_buffer_, kMaxStack});
        const in_process::ThreadSlot* slot = in_process::slot_at(id.tid, taken.time);
        taken.labels = slot != nullptr
                           ? slot->labels.read(in_process::ThreadLabels::kPresent, label_buffer_)
                           : std::string_view();
    }
    taken.held = monotonic_now() - taken.time;
    debugger_->resume(stop);
    return taken;
}

void InProcessSuspendEngine::write_sample(debugger::ThreadId id, const Copy& copy,
                                          Nanoseconds weight) {
    const tracking::AddressSpace& space = *code_->space_of(copy.version);
    if (space.mapping_at(copy.position.registers.instruction) == nullptr)
        code_->scan_generated_code();
    unwind::Walk walk = unwind::walk<NativeArch>(
        copy.position.registers,
        unwind::StackCopy(debugger::stack_pointer(copy.position), copy.stack), space, cache_,
        frames_);
    // A copy that did not fill the buffer holds the whole stack, so the unwind info must be wrong.
    if (walk.end == WalkEnd::kStackCopy && copy.stack.size() < kMaxStack)
        walk.end = WalkEnd::kBadUnwindInfo;
    if (!copy.labels) tracker_->sink().write(journal::LossEvent{journal::LossCause::kLabels, 1});
    tracker_->sample(
        *process_, {id.pid, id.tid, copy.time},
        {.user = std::span(frames_).first(walk.frame_count), .end = walk.end, .space = &space},
        {weight}, 0, copy.labels.value_or(""));
}

}  // namespace sonde::engines::suspend
