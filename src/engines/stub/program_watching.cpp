// What the recorder finds out about a program from outside: its end, its time and its JIT code.
#include <unistd.h>

#include "engines/stub/program.hpp"
#include "os/clock.hpp"

namespace sonde::engines::stub {
namespace {

Nanoseconds read_thread_clock(uint32_t pid, uint32_t tid) {
    auto text = read_system_file(format("/proc/{}/task/{}/schedstat", pid, tid));
    std::string_view rest = text ? std::string_view(*text) : "";
    return static_cast<Nanoseconds>(parse_number(take_word(rest)).value_or(0));
}

uint64_t read_private_memory(uint32_t pid) {
    auto text = read_system_file(format("/proc/{}/statm", pid));
    std::string_view rest = text ? std::string_view(*text) : "";
    take_word(rest);
    uint64_t resident = parse_number(take_word(rest)).value_or(0);
    uint64_t shared = parse_number(take_word(rest)).value_or(0);
    return (resident - std::min(shared, resident)) * static_cast<uint64_t>(::getpagesize());
}

}  // namespace

bool Program::is_ours() {
    if (is_ours_ || !is_visible_) return is_ours_;
    // Any process with access to the shared memory can claim any pid, so check that this pid maps a
    // segment. If the recorder may not read the mappings, it has no access to the process anyway.
    auto maps = read_system_file(format("/proc/{}/maps", pid_));
    is_ours_ =
        !maps || maps->find(base_name(context_.settings.guest_prefix.data())) != std::string::npos;
    return is_ours_;
}

bool Program::has_same_code() {
    auto status = os::process_status(pid_);
    return shared_->last_change_of(start_.pid) <= sequence_ && status &&
           (!status_ || status->image == status_->image);
}

bool Program::scan() {
    constexpr int kRestFactor = 20;
    Nanoseconds start = monotonic_now();
    if (start < next_scan_ || leaving_ || !is_ours()) return false;
    bool is_current = false;
    bool has_new_code =
        LoadedCode::scan(moment_, tracker_, [&] { return is_current = has_same_code(); });
    if (is_current) scanned_at_ = start;
    if (!has_new_code) next_scan_ = start + kRestFactor * (monotonic_now() - start);
    return has_new_code;
}

void Program::poll(bool is_last) {
    // By then a failed exec has been reported, and the next program's stub has started.
    constexpr Nanoseconds kLongestExec = 2 * kSecond;
    thread_clocks_.clear();
    polled_sequence_ = shared_->sequence;
    Nanoseconds now = monotonic_now();
    if (!is_visible_) {
        has_ended_ = now > moment_.time + kLongestExec;
        return;
    }
    auto reading = os::process_cpu_clock(pid_);
    Nanoseconds clock = reading.value_or(0);
    auto status = reading ? os::process_status(pid_) : std::nullopt;
    if (!status_) status_ = status;
    // The main thread may end before the others.
    has_ended_ =
        !status || status->born != status_->born ||
        (status->state == os::TaskStatus::State::kDead && os::threads_of(pid_).size() <= 1);
    bool is_in_exec = leaving_ && leaving_ != LeaveRecord::kExit;
    if (!status || status->born != status_->born) return;
    bool is_replaced = status->image != status_->image && status->image != 0 && status_->image != 0;
    if (is_in_exec) {
        has_ended_ |= now > left_at_ + kLongestExec ||
                      (leaving_ == LeaveRecord::kExecWithoutStub &&
                       (is_replaced || status->name != text_of(threads_[pid_].name)));
        return;
    }
    // The process called exec without libc, unless its LeaveRecord is still unread. So wait for a
    // second poll.
    has_ended_ |= is_replaced && std::exchange(seems_replaced_, true);
    if (is_replaced || !is_ours()) return;
    process_clock_ = clock;
    Nanoseconds slack = 2 * tracker_.recording().interval;
    if (has_ended_ || is_nested() || slack == 0 || (!is_last && clock - cpu_.total() < slack) ||
        (!is_last && now < next_thread_poll_))
        return;
    for (uint32_t tid : os::threads_of(pid_)) {
        if (is_last || cpu_.has_cause() || !threads_.contains(tid))
            thread_clocks_.emplace_back(tid, read_thread_clock(pid_, tid));
    }
    next_thread_poll_ = now + 200 * kMillisecond;
}

void Program::forget_ended_threads(Nanoseconds now) {
    constexpr size_t kFewThreads = 64;
    if (process()->threads.size() <= most_threads_ + kFewThreads || is_nested()) return;
    // Threads that have reported their start will report their end.
    if (std::vector<uint32_t> alive = os::threads_of(pid_); !alive.empty()) {
        for (const auto& [tid, thread] : threads_) {
            if (thread.has_started) alive.push_back(tid);
        }
        std::ranges::sort(alive);
        tracker_.keep_threads(*process(), alive, now);
        boost::unordered::erase_if(threads_, [&](const auto& entry) {
            bool has_ended = !std::ranges::binary_search(alive, entry.first);
            if (has_ended) cpu_.forget_thread(entry.first);
            return has_ended;
        });
    }
    most_threads_ = 2 * process()->threads.size();
}

void Program::settle(bool is_last) {
    if (process() == nullptr || leaving_) return;
    Nanoseconds now = monotonic_now();
    for (auto [tid, clock] : std::exchange(thread_clocks_, {})) {
        // A thread that has reported its end since the poll is already accounted for.
        if (!threads_.contains(tid) && read_thread_clock(pid_, tid) == 0) continue;
        cpu_.settle_thread({pid_, tid, now}, clock);
    }
    if (has_ended_ || (!is_last && now < next_routine_)) return;
    next_routine_ = now + 200 * kMillisecond;
    if (process_clock_ > cpu_.settled()) cpu_.settle_process({pid_, pid_, now}, process_clock_);
    settle_heap();
    forget_ended_threads(now);
    if (is_last && is_ours()) warn_of_heap(read_private_memory(pid_));
    // A JIT compiler maps its side files, but no sample hits them. So scan whenever the process has
    // run.
    if (std::exchange(scanned_clock_, process_clock_) == process_clock_) return;
    sequence_ = std::max(sequence_, polled_sequence_);
    scan();
}

}  // namespace sonde::engines::stub
