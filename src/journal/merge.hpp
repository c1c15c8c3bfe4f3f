#pragma once

#include "base/interned.hpp"
#include "journal/events.hpp"

namespace sonde::journal {

/// Interleaves several recordings into one segment of another, whose header has been written.
class Merge {
public:
    /// Processes that are older than `start` begin then.
    explicit Merge(EventSink& sink, Nanoseconds start = 0) : sink_(sink), start_(start) {}

    /// Takes one recording's events, which may be hostile, and numbers them anew. What refers to
    /// something undeclared is dropped, and so are symbols.
    class Source final : public EventSink {
    public:
        explicit Source(Merge& merge) : merge_(merge) {}
        void write(const Event& event) override;
        /// While this is set, the events are ones that an earlier merge has had. Only what they
        /// declare, and the blocks that they leave live, are passed on.
        void set_catching_up(bool is_on) { is_catching_up_ = is_on; }
        /// Ends its processes and threads, at the time of its last event.
        void end();
        Nanoseconds cpu_time() const { return cpu_time_; }
        /// Whether its recording stopped in good order.
        bool is_complete() const { return is_complete_; }

    private:
        void add(const RecordingEvent& event);
        void add(ProcessEvent event);
        void add(ThreadEvent event);
        void add(ModuleEvent event);
        void add(FrameEvent event);
        void add(StackEvent event);
        void add(const SampleEvent& event) { add_with_stack(event); }
        void add(const MarkerEvent& event) { add_to_thread(event); }
        void add(const ThreadUsageEvent& event) { add_to_thread(event); }
        template <class OfThread>
        void add_to_thread(OfThread event);
        void add(AllocationEvent event);
        /// The other events of heaps.
        template <class OfProcess>
            requires requires(OfProcess event) { event.process; }
        void add(OfProcess event);
        void add(const LabelsEvent& event);
        void add(const UsageEvent& event);
        void add(const LossEvent& event) { merge_.sink_.write(event); }
        void add(const NoteEvent& event) { merge_.sink_.write(event); }
        void add(const SymbolsEvent& /*event*/) {}
        void add(const CodeEvent& /*event*/) {}
        void add(const ScriptEvent& /*event*/) {}
        void add(const SourceEvent& /*event*/) {}
        void add(const CounterEvent& /*event*/) {}
        void add(const BlockEvent& /*event*/) {}
        void add(const EndEvent& event) {
            last_time_ = event.time;
            is_complete_ = true;
        }
        template <class WithStack>
        void add_with_stack(WithStack event);

        Merge& merge_;
        /// By their old ids, with their new ones.
        HashMap<uint32_t, ProcessEvent> processes_;
        HashMap<uint32_t, ThreadEvent> threads_;
        HashMap<uint32_t, uint32_t> modules_;
        std::vector<Index> frames_;
        std::vector<Index> stacks_;
        std::vector<Index> labels_{0};
        Nanoseconds cpu_time_ = 0;
        Nanoseconds last_time_ = 0;
        bool is_complete_ = false;
        bool is_catching_up_ = false;
    };

private:
    EventSink& sink_;
    Nanoseconds start_;
    uint32_t process_count_ = 0;
    uint32_t thread_count_ = 0;
    Index frame_count_ = 0;
    Index stack_count_ = 0;
    Index labels_count_ = 0;
    StringTable module_keys_;
};

}  // namespace sonde::journal
