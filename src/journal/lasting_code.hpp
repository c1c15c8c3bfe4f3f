#pragma once

#include <map>
#include <memory>

#include "base/hash_map.hpp"
#include "journal/events.hpp"

namespace sonde::journal {

/// A JIT compiler names its code once, and each period's profile must stand alone. So this passes
/// events on, and repeats an earlier period's name when a frame falls into its code. It holds the
/// names of code that is still in place, and no others.
class LastingCode final : public EventSink {
public:
    explicit LastingCode(EventSink& sink) : sink_(sink) {}

    void write(const Event& event) override;
    /// The sink knows of no code from here on.
    void begin_period() { told_.clear(); }

private:
    /// By start. They do not overlap.
    using Codes = std::map<Address, CodeEvent>;
    struct Process {
        std::shared_ptr<Codes> own;
        /// The parent process's code. Only what is older than `start` applies to this process.
        std::shared_ptr<const Codes> inherited;
        Nanoseconds start = 0;
    };

    void add(const ProcessEvent& event);
    void add(CodeEvent code);
    void tell(uint32_t process, const CodeEvent& code);
    void tell_of(Address address);

    EventSink& sink_;
    /// Only the processes that have JIT code.
    HashMap<uint32_t, Process> processes_;
    /// By process and start.
    boost::unordered_flat_set<std::pair<uint32_t, Address>> told_;
    /// The segment's modules of code without a file.
    boost::unordered_flat_set<uint32_t> anonymous_;
};

}  // namespace sonde::journal
