// What a program's records mean. program_watching.cpp has what the recorder finds out by itself.
#include "engines/stub/program.hpp"

#include "base/byte_reader.hpp"
#include "in_process/state/labels.hpp"

namespace sonde::engines::stub {
namespace {

using journal::WalkEnd;

std::string_view labels_in(Bytes bytes) {
    return as_text(bytes).substr(0, sizeof(in_process::ThreadLabels::Packed));
}

}  // namespace

Program::Program(Context& context, Shared& shared, Origin origin)
    : context_(context),
      tracker_(context.tracker),
      shared_(&shared),
      pid_(origin.pid),
      process_id_(tracker_.find(pid_)->event.id),
      is_visible_(origin.is_visible),
      start_(origin.start),
      code_(std::move(origin.code)),
      cpu_(tracker_, pid_),
      carried_cpu_(origin.carried_cpu),
      moment_{pid_, pid_, origin.time} {
    threads_[pid_];
    cpu_.begin(origin.time, origin.carried_cpu, start_.process_cpu, start_.thread_cpu);
    if ((start_.flags & StartRecord::kTraced) != 0) cpu_.set_cause(WalkEnd::kNoHarmlessStop);
    if (context.settings.heap_interval == 0) return;
    bookkeeper_.emplace(accounts_.emplace(context.settings.heap_interval, origin.time), tracker_,
                        process()->event);
    bookkeeper_->redeclare(origin.time);
}

tracking::Tracker::Process* Program::process() const {
    tracking::Tracker::Process* process = tracker_.find(pid_);
    return process != nullptr && process->event.id == process_id_ ? process : nullptr;
}

template <class... Records>
void Program::dispatch(RecordKind kind, Bytes body) {
    auto try_as = [&]<class Record>(Record record) {
        if (kind != Record::kKind || body.size() < sizeof record) return false;
        std::memcpy(&record, body.data(), sizeof record);
        on(record, body.subspan(sizeof record));
        return true;
    };
    (try_as(Records{}) || ...);
}

void Program::take(Shared& shared, const RecordHeader& header, Bytes body) {
    if (std::exchange(shared_, &shared) != &shared) polled_sequence_ = 0;
    if (process() == nullptr) return;
    moment_ = {pid_, outer_tid(header.tid), header.time};
    sequence_ = header.sequence;
    own_tid_ = header.tid;
    dispatch<StackPartRecord, HeapChangesRecord, SampleRecord, AllocationRecord, CodeRecord,
             CodeEndRecord, UnsampledRecord, MarkerRecord, ThreadStartRecord, ThreadEndRecord,
             LeaveRecord, ExecFailedRecord>(header.kind, body);
}

void Program::rename(const Name& name) {
    if (name[0] == '\0' || std::exchange(threads_[moment_.tid].name, name) == name) return;
    tracker_.rename(moment_, text_of(name));
}

void Program::on(const StackPartRecord& part, Bytes bytes) {
    threads_[moment_.tid].parts[part.is_for_heap != 0 ? 1 : 0].add(part, bytes);
}

tracking::RawStack Program::unwind(const StackHead& head, bool is_for_heap) {
    rename(head.name);
    StackParts& parts = threads_[moment_.tid].parts[is_for_heap ? 1 : 0];
    const tracking::AddressSpace& space = process()->space;
    auto outcome = context_.unwinder.unwind(head, parts, space);
    bool meets_unknown_code = outcome.stack.end == WalkEnd::kUnmappedCode ||
                              (outcome.stack.end == WalkEnd::kNoUnwindInfo && !is_for_heap) ||
                              space.mapping_at(head.registers.instruction) == nullptr;
    if (meets_unknown_code && moment_.time >= scanned_at_ && scan())
        outcome = context_.unwinder.unwind(head, parts, space);
    if (!is_for_heap) {
        tracking::Tracker::Process& own = *process();
        // Samples from before code was found to have moved may have seen it in either place.
        if (moved_code_.correct(own, outcome.stack.user, moment_.time) ||
            (own.unchanged && moment_.time < own.trusted_from)) {
            outcome = context_.unwinder.unwind(head, parts, own.space_at(moment_.time));
            outcome.stack.end = own.cause_at(moment_.time, outcome.stack.end);
        }
    }
    if (outcome.needs_longer_copy) shared_->lengthen_fallback_copy();
    parts.clear();
    return outcome.stack;
}

void Program::on(const SampleRecord& sample, Bytes labels) {
    Nanoseconds weight = bounded_weight(sample.weight);
    cpu_.count(moment_.tid, weight);
    if (moment_.time >= process()->handed_over_at) return;
    tracking::RawStack stack = unwind(sample.stack, false);
    constexpr uint64_t kMostCpus = 1 << 13;
    tracker_.sample(*process(), moment_, stack, {weight},
                    static_cast<uint32_t>(sample.cpu % kMostCpus), labels_in(labels));
    cpu_.settle_thread(moment_, sample.thread_cpu);
}

void Program::count_parked(uint32_t tid, Nanoseconds weight) {
    if (weight != 0) cpu_.count(tid, bounded_weight(weight));
}

void Program::on(const UnsampledRecord& unsampled, Bytes /*rest*/) {
    Nanoseconds cpu = bounded_weight(unsampled.cpu);
    if (unsampled.cause == UnsampledRecord::kSandboxed) cpu_.set_cause(WalkEnd::kSandboxed);
    if (unsampled.cause == UnsampledRecord::kUserTimeOnly) cpu_.set_cause(WalkEnd::kInKernel);
    if (unsampled.cause == UnsampledRecord::kPaused) cpu_.add_paused(moment_, cpu);
    if (unsampled.cause == UnsampledRecord::kBlocked)
        cpu_.add_unsampled(moment_, cpu, WalkEnd::kSignalBlocked);
    if (unsampled.cause == UnsampledRecord::kNoSpace)
        cpu_.add_unsampled(moment_, cpu, WalkEnd::kNoSpace);
}

void Program::add_runtime_frames(const AllocationRecord& allocation, tracking::RawStack& stack) {
    sampling::HeldThreads& held = *context_.held_threads;
    os::ThreadId id{pid_, moment_.tid};
    // The other threads of a process in an inner pid namespace have ids that are not ours.
    bool is_readable = is_visible_ && (!is_nested() || id.tid == pid_);
    auto is_held = [&] {
        return is_readable &&
               sampling::ThreadMemory(*context_.memory, id).word(allocation.hold_address) ==
                   allocation.hold;
    };
    bool has_runtime = is_visible_ && held.has_runtime({pid_, pid_}, process()->space);
    const runtimes::LogicalThread* logical =
        has_runtime ? held.add_frames({id, allocation.stack.registers}, is_held, stack) : nullptr;
    if (logical != nullptr && !logical->name.empty() && !logical->is_lightweight)
        tracker_.set_runtime_name(moment_, logical->name);
    shared_->hold_answer_for(own_tid_) = 2 * allocation.hold + (has_runtime ? 1 : 0);
}

void Program::on(const AllocationRecord& allocation, Bytes labels) {
    if (!bookkeeper_ || allocation.kind > raw(heap::Kind::kMapping)) return;
    tracking::RawStack stack = unwind(allocation.stack, true);
    // The frames before the caller's are the stub's own.
    stack.user = {std::ranges::find(stack.user, allocation.caller - 1), stack.user.end()};
    Address caller = allocation.caller - 1;
    if (stack.user.empty() && stack.space != nullptr) stack.user = {&caller, 1};
    if (allocation.hold != 0 && context_.held_threads) add_runtime_frames(allocation, stack);
    in_process::ThreadName name{};
    text_of(threads_[moment_.tid].name).copy(name.text.data(), name.text.size() - 1);
    bookkeeper_->add({allocation.id, allocation.size, moment_.time, moment_.tid,
                      static_cast<heap::Kind>(allocation.kind), name},
                     stack, labels_in(labels));
}

void Program::on(const HeapChangesRecord& record, Bytes changes) {
    if (!bookkeeper_) return;
    if (record.dropped != 0)
        tracker_.sink().write(journal::LossEvent{journal::LossCause::kAllocations, record.dropped});
    for (heap::Change change; changes.size() >= sizeof change;
         changes = changes.subspan(sizeof change)) {
        std::memcpy(&change, changes.data(), sizeof change);
        change.tid = outer_tid(change.tid);
        change.time = std::clamp(change.time, std::min(tracker_.recording().start, moment_.time),
                                 moment_.time);
        bookkeeper_->add(change);
    }
}

void Program::on(const MarkerRecord& marker, Bytes texts) {
    ByteReader reader(texts);
    journal::MarkerEvent event{.start = marker.start,
                               .end = marker.end,
                               .name = std::string(as_text(reader.take(marker.name_size))),
                               .text = std::string(as_text(reader.take(marker.text_size)))};
    if (reader.ok() && event.start >= 0 && event.end >= 0)
        tracker_.mark(moment_, std::move(event), labels_in(reader.take(reader.remaining())));
}

void Program::on(const ThreadStartRecord& start, Bytes /*rest*/) {
    threads_[moment_.tid] = {.has_started = true};
    cpu_.forget_thread(moment_.tid);
    // The engine that the process was handed over to may have found the thread already.
    const auto& known = process()->threads;
    if (known.contains(moment_.tid)) return;
    uint32_t creator = outer_tid(start.creator);
    tracker_.fork(moment_, pid_, known.contains(creator) ? creator : pid_);
}

void Program::on(const ThreadEndRecord& end, Bytes /*rest*/) {
    if (moment_.tid == pid_) return;
    if (process()->threads.contains(moment_.tid)) {
        rename(end.name);
        cpu_.settle_thread(moment_, end.thread_cpu);
        if (context_.on_final_clock &&
            process()->threads.at(moment_.tid).start > process()->handed_over_at)
            context_.on_final_clock(moment_, bounded_weight(end.thread_cpu));
        // The thread's last allocations must be written while the tracker still knows the thread.
        settle_heap();
        if (process()->threads.size() > 1) tracker_.exit(moment_);
    }
    cpu_.forget_thread(moment_.tid);
    threads_.erase(moment_.tid);
}

void Program::on(const CodeEndRecord& end, Bytes /*rest*/) { code_.finish(end, moment_, tracker_); }

void Program::on(const LeaveRecord& leave, Bytes /*rest*/) {
    leaving_ = leave.way;
    left_at_ = moment_.time;
    rename(leave.name);
    cpu_.settle_process(moment_, leave.process_cpu);
    if (leave.unreported == 0) return warn_of_heap(leave.private_memory);
    tracker_.sink().write(journal::LossEvent{journal::LossCause::kAllocations, leave.unreported});
    tracker_.sink().write(journal::NoteEvent{format(
        "{} ended while Sonde was stopped or far behind. Its last allocations are missing, and "
        "what it freed last seems live",
        process()->event.name)});
}

void Program::on(const ExecFailedRecord& /*failure*/, Bytes /*rest*/) {
    leaving_.reset();
    has_ended_ = false;
}

void Program::warn_of_heap(uint64_t private_memory) {
    if (!accounts_ || has_warned_) return;
    const heap::Ledger& ledger = accounts_->ledger;
    std::string text;
    if ((start_.flags & StartRecord::kSanitizedAllocator) != 0) {
        text =
            ": malloc cannot be intercepted: a sanitizer has taken it over. Use a build without "
            "one";
    } else if ((start_.flags & StartRecord::kOtherAllocator) != 0 && ledger.sample_count() == 0) {
        text =
            ": malloc cannot be intercepted: the program has its own. Link libsonde-heap.a into "
            "it, "
            "or use sonde_heap_allocated()";
    } else if (start_.fork == 0) {
        // A forked child has memory from before its samples began.
        text = heap::unseen_memory_warning(ledger, private_memory,
                                           context_.settings.counts_mappings != 0);
        if (!text.empty()) text.insert(0, " ");
    }
    has_warned_ = !text.empty();
    if (has_warned_) tracker_.sink().write(journal::NoteEvent{process()->event.name + text});
}

void Program::settle_heap() {
    if (bookkeeper_ && process() != nullptr) bookkeeper_->settle();
}

void Program::begin_period(Nanoseconds start) {
    has_warned_ = false;
    if (!bookkeeper_ || process() == nullptr) return;
    accounts_->ledger.reset_peak();
    bookkeeper_->redeclare(start);
}

void Program::end(Nanoseconds time) {
    if (context_.held_threads) context_.held_threads->runtimes().forget_process(pid_, time);
    if (process() == nullptr) return;
    // A poll from before the LeaveRecord is out of date.
    if (process_clock_ > cpu_.settled()) cpu_.settle_process({pid_, pid_, time}, process_clock_);
    warn_of_heap(0);
    settle_heap();
}

}  // namespace sonde::engines::stub
