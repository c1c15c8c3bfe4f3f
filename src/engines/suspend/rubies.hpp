#pragma once

#include "debugger/debugger.hpp"
#include "runtimes/ruby/binary.hpp"
#include "tracking/tracker.hpp"

namespace sonde::engines::suspend {

/// A process's memory, through one of its threads.
class ThreadMemory final : public ruby::Memory {
public:
    ThreadMemory(debugger::Debugger& debugger, debugger::ThreadId id)
        : debugger_(debugger), id_(id) {}
    bool read(std::span<const ruby::Piece> pieces) override {
        return debugger_.gather(id_, pieces);
    }

private:
    debugger::Debugger& debugger_;
    debugger::ThreadId id_;
};

/// A process whose Ruby can be read.
struct RubyProcess {
    std::shared_ptr<ruby::Binary> binary;
    std::unique_ptr<ruby::Vm> vm;
    ruby::Mode mode = ruby::Mode::kMixed;
};

/// Finds the processes that run Ruby, and tells a Tracker of Ruby's threads.
class Rubies {
public:
    /// Ruby's lightweight threads get ids from here on, which is beyond any system's.
    static constexpr uint32_t kFirstMadeUpId = 1'000'000'001;

    Rubies(debugger::Debugger& debugger, tracking::Tracker& tracker, ruby::Options options)
        : debugger_(debugger), tracker_(tracker), options_(options) {}

    /// The mapping of a Ruby that has a layout, or null. It warns of any other.
    const tracking::Mapping* find_in(const tracking::Tracker::Process& process);
    /// Attaches to the Ruby of `id.pid`, if it has one by now. That is slow, so no thread should be
    /// stopped. It warns once it has failed for long, or if this `is_last_try`.
    void update(debugger::ThreadId id, bool is_last_try = false);
    /// Null unless it is attached.
    RubyProcess* of(uint32_t pid);
    /// The thread to give `stack` to, which gets Ruby's name for it.
    uint32_t thread_for(tracking::Moment moment, const ruby::Vm::Stack& stack);
    void forget(debugger::ThreadId id);
    /// Before the process ends in the tracker. It warns of a Ruby that never fitted.
    void forget_process(uint32_t pid, Nanoseconds time);

private:
    struct Lightweight {
        uint32_t tid = 0;
        std::string name;
    };
    struct Occupant {
        Address thread = 0;
        std::string name;
        bool has_begun = false;
    };
    struct Known {
        RubyProcess ruby;
        uint64_t space_version = 0;
        Address bias = 0;
        int failures = 0;
        Nanoseconds first_try = 0;
        Nanoseconds next_try = 0;
        /// Why the last try failed.
        std::string warning;
        /// The Ruby thread that each native one last ran.
        HashMap<uint32_t, Occupant> last_on;
        HashMap<Address, Lightweight> lightweights;
    };

    void warn(const std::string& text);

    debugger::Debugger& debugger_;
    tracking::Tracker& tracker_;
    ruby::Options options_;
    /// By the module's id. Null for all that are no Ruby.
    HashMap<uint32_t, std::shared_ptr<ruby::Binary>> binaries_;
    std::map<uint32_t, Known> known_;
    boost::unordered_flat_set<std::string> warnings_;
    uint32_t next_made_up_id_ = kFirstMadeUpId;
};

}  // namespace sonde::engines::suspend
