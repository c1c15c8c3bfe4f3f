#pragma once

#include "profile/building/balancer.hpp"
#include "profile/building/heap_builder.hpp"
#include "profile/building/jit_code.hpp"
#include "profile/profile.hpp"
#include "profile/symbol_set.hpp"

namespace sonde::profile {

/// A recording whose frames are still addresses.
struct RawProfile {
    struct LibraryUse {
        /// One of the modules that the events declared for it; kNone for named JIT code.
        uint32_t module = 0;
        /// Distinct.
        std::vector<uint64_t> addresses;
        /// Set if the events carried names, or once they have been looked up.
        std::optional<SymbolSet> symbols;
        /// For the addresses that `symbols` does not name.
        SymbolSet interim;

        /// Moves those into `symbols`.
        void use_interim_names();
    };

    /// Complete but for native functions, symbols and frames. Its stacks refer to `frames` below.
    Profile profile;
    /// Their `module` is an index into the profile's libraries or, for a script, its functions.
    std::vector<journal::FrameEvent> frames;
    /// For each function of a script, its row of the profile's `languages`.
    HashMap<Index, uint8_t> script_languages;
    /// Beside the profile's libraries.
    std::vector<LibraryUse> uses;
    /// Bits of journal::View.
    uint32_t views = 0;
    /// Its samples have `waits`.
    bool explains_waits = false;
};

/// Collects events, which may be hostile, from any number of segments.
class Builder final : public journal::EventSink {
public:
    void write(const journal::Event& event) override;
    /// Fails if an event referred to something undeclared. Call it once.
    Result<RawProfile> finish();

private:
    void add(const journal::RecordingEvent& event);
    void add(const journal::ProcessEvent& event);
    void add(const journal::ThreadEvent& event);
    void add(const journal::ModuleEvent& event);
    void add(const journal::FrameEvent& event);
    void add(const journal::StackEvent& event);
    void add(const journal::SampleEvent& event);
    void add(const journal::BlockEvent& event);
    void add(const journal::ThreadUsageEvent& event);
    /// `stack` is one of the profile's, and stands in for the event's.
    void add_sample(const journal::SampleEvent& event, Index stack, WaitDetail detail = {});
    Index add_stack(Stack stack);
    Index stack_for_unsampled(journal::WalkEnd cause);
    void add(const journal::LossEvent& event);
    void add(const journal::UsageEvent& event);
    void add(const journal::SymbolsEvent& event);
    void add(const journal::EndEvent& event);
    void add(const journal::LabelsEvent& event);
    void add(const journal::MarkerEvent& event);
    void add(const journal::NoteEvent& event);
    void add(const journal::CodeEvent& event);
    void add(const journal::ScriptEvent& event);
    void add(const journal::SourceEvent& event);
    void add(const journal::CounterEvent& event);
    void add(journal::HeapEvent event);
    void add(journal::AllocationEvent event);
    void add(journal::FreeEvent event);
    void add(journal::PeakEvent event);
    void add(const journal::HeapSizeEvent& event);
    void finish_heap();
    void list_engine(const std::string& title);
    void choose_busiest_engine();

    /// kNone, and the build fails, if it was never declared.
    Index declared(const HashMap<uint32_t, Index>& known, uint32_t id, std::string_view what);
    Index declared(const std::vector<Index>& known, Index id, std::string_view what);
    Nanoseconds since_start(Nanoseconds time);
    std::optional<Nanoseconds> end_time(Nanoseconds time);

    RawProfile raw_;
    JitCode jit_code_;
    HeapBuilder heap_;
    Balancer balancer_;
    Result<> status_;
    Nanoseconds start_ = 0;
    Interned<journal::FrameEvent> frames_;
    /// The first of the profile's stacks, which later segments share.
    Interned<Stack> early_stacks_;
    StringTable library_keys_;
    /// The titles of the engines that the profile lists already.
    StringTable engine_titles_;
    /// By their rows, the processes that another engine than the recording's has sampled.
    HashMap<Index, journal::EngineId> process_engines_;
    HashMap<uint32_t, Index> processes_;
    HashMap<uint32_t, Index> threads_;
    HashMap<uint32_t, Index> libraries_;
    HashMap<uint32_t, Index> scripts_;
    /// Their metrics, which follow those of time.
    HashMap<uint32_t, Index> counters_;
    std::vector<Index> segment_frames_;
    std::vector<Index> segment_stacks_;
    std::vector<Index> segment_labels_;
};

/// Turns addresses into functions, inlined ones included. An address without a name becomes
/// "MODULE+0xSTART", where START is its function's start if that is known.
Profile apply_symbols(RawProfile raw_profile);

/// Gives new names, lines and inlined frames to the addresses that `symbols` knows. It goes beside
/// the libraries; one that has entries must have no inlined frames yet.
void replace_symbols(Profile& profile, std::span<const SymbolSet> symbols);

}  // namespace sonde::profile
