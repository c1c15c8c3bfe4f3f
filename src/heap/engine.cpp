#include "heap/engine.hpp"

#include "base/byte_reader.hpp"
#include "heap/stack_taking.hpp"

namespace sonde::heap {

HeapEngine::HeapEngine(Accounts& accounts, tracking::Tracker& tracker,
                       tracking::Tracker::Process& process)
    : tracker_(tracker),
      process_(process),
      code_(make_code_history(tracker.modules())),
      bookkeeper_(accounts, tracker, process.event) {
    if (in_process::make_held_reader != nullptr)
        held_reader_ = in_process::make_held_reader(tracker, process.event.pid);
    // Threads go on as soon as there is a map, which is before it can have been searched.
    exchange.wants_holds = held_reader_ != nullptr;
    code_->begin();
    look_for_runtime();
}

void HeapEngine::look_for_runtime() {
    exchange.wants_holds = held_reader_ && held_reader_->has_runtime(*code_->present_space());
}

void HeapEngine::poll() {
    code_->drain([&] {
        std::vector<Change> changes;
        uint64_t end = take_changes(changes);
        auto next = changes.begin();
        auto add_changes_before = [&](uint64_t id) {
            for (; next != changes.end() && next->after < id; ++next) bookkeeper_.add(*next);
        };
        while (exchange.samples.pop(end, record_)) {
            add_changes_before(ByteReader(record_).read<uint64_t>());
            add_sample(record_);
        }
        add_changes_before(UINT64_MAX);
    });
    // Serve requests after draining, since some of the requesting threads wait for space in the
    // ring.
    code_->serve();
    look_for_runtime();
    if (uint64_t dropped = exchange.samples.take_dropped(); dropped != 0)
        tracker_.sink().write(journal::LossEvent{journal::LossCause::kAllocations, dropped});
}

void HeapEngine::add_sample(Bytes record) {
    SampleHeader header;
    std::memcpy(&header, record.data(), sizeof header);
    ByteReader reader(record.subspan(sizeof header));
    frames_.resize(header.stack.frame_count);
    for (Address& frame : frames_) frame = reader.read<Address>();
    const tracking::AddressSpace* space = code_->space_of(header.stack.version);
    tracking::RawStack stack{.end = journal::WalkEnd::kPending};
    if (space != nullptr) stack = {{}, frames_, header.stack.end, space};
    if (header.stack.hold != 0 && held_reader_)
        held_reader_->add_frames(exchange, header.stack,
                                 {process_.event.pid, header.tid, header.time}, stack);
    bookkeeper_.add({header.id, header.size, header.time, header.tid, header.kind, header.name},
                    stack, as_text(reader.take(reader.remaining())));
}

void HeapEngine::forget_ended_threads() {
    constexpr size_t kFewThreads = 64;
    if (process_.threads.size() <= most_threads_ + kFewThreads) return;
    Nanoseconds now = monotonic_now();
    tracker_.keep_threads(process_, in_process::host_threads(), now);
    most_threads_ = 2 * process_.threads.size();
}

void HeapEngine::settle() {
    poll();
    bookkeeper_.settle();
    forget_ended_threads();
}

void HeapEngine::redeclare() { bookkeeper_.redeclare(monotonic_now()); }

}  // namespace sonde::heap
