#pragma once

#include "runtimes/ruby/code.hpp"
#include "runtimes/ruby/interleave.hpp"
#include "runtimes/ruby/threads.hpp"

namespace sonde::runtimes::ruby {

/// Where the collector keeps its state: in the structure that the VM points to at `owner`.
struct CollectorFields {
    uint32_t owner = 0;
    /// A byte, whose lowest two bits are the phase.
    uint32_t flags = 0;
    uint32_t running_bit = 0;
    /// How many collections have begun; 0 if that is not known.
    uint32_t count = 0;
};

/// What is known of a Ruby before its memory is read.
struct Image {
    const Layout* layout = nullptr;
    /// Where it is loaded.
    Address bias = 0;
    /// The parts of the binary that hold its global variables.
    std::vector<ImageRange> data;
    std::optional<CollectorFields> collector;
    bool has_long_mutexes = false;
    /// Where the VM and the table of symbols were found, perhaps in another process.
    std::array<ImageAddress, 2> roots{};
};

/// One running Ruby.
class Vm {
public:
    /// It fails for a Ruby that is still starting, and for one that its layout does not fit.
    static Result<std::unique_ptr<Vm>> attach(Memory& memory, Image& image);
    explicit Vm(const Layout& layout) : layout_(layout) {}
    Vm(const Vm&) = delete;
    Vm& operator=(const Vm&) = delete;

    /// Copies the little that will change of a thread that stands still. False if it is no Ruby
    /// thread, or if finding out takes long and it need not.
    bool capture(Memory& memory, uint32_t tid, Address stack_pointer, bool must_find);
    /// With `is_planned`, `memory` is what `plan` has copied.
    bool capture(Memory& memory, ThreadState state, bool is_planned = false);
    CapturePlan plan() const;

    /// For the last capture. The thread may have gone on, so this must follow soon. `natives` are
    /// root first, and empty for a thread that has no native one now.
    MixedStack merge(Memory& memory, std::span<const NativeFrame> natives, journal::WalkEnd end,
                     Mode mode, bool is_waiting);

    /// Whether the collector may have freed what the last `merge` read, since the capture.
    bool was_overtaken(Memory& memory) const;
    bool runs_ruby(std::span<const NativeFrame> natives) const {
        return interleaver_.runs_ruby(natives);
    }
    /// The stack of a thread that has no Ruby frame, where only those are shown.
    std::span<const tracking::MixedFrame> no_frames() const { return {&no_frame_, 1}; }
    Threads& threads() { return threads_; }

private:
    /// The three words at which a frame's environment pointer ends.
    struct Environment {
        Address method = 0;
        Address parent = 0;
        uint64_t flags = 0;
    };

    bool find_roots(Memory& memory, Image& image);
    bool read_escaped(Memory& memory);
    void read_tags(Memory& memory);
    Environment environment_at(Memory& memory, Address pointer) const;
    const Method* method_of(Memory& memory, Environment environment);
    std::vector<ControlFrame> decode(Memory& memory);
    tracking::MixedFrame frame_named(std::string name, std::string_view file = {},
                                     uint32_t line = 0, uint32_t first_line = 0,
                                     uint32_t column = 0);
    /// Whether the capture shows that the iseq or method at `address` is still the same.
    bool is_proven(Memory& memory, Address address);
    bool is_collecting() const;
    bool is_collector() const;

    Layout layout_;
    Objects objects_{layout_};
    Threads threads_{layout_};
    Code code_{layout_, objects_};
    Interleaver interleaver_;
    Address address_ = 0;
    std::optional<CollectorFields> collector_;
    Address collector_address_ = 0;
    HashMap<std::string, std::shared_ptr<tracking::Script>> scripts_;
    tracking::MixedFrame no_frame_ = frame_named("[no Ruby frame]");

    // The last capture.
    ThreadState state_;
    Fields vm_fields_;
    Fields collector_flags_;
    Fields collection_count_;
    /// The leaf first.
    Fields frames_;
    /// The part of the VM's stack that holds environments, and those that have left it.
    Address values_start_ = 0;
    uint64_t values_used_ = 0;
    Fields values_;
    HashMap<Address, Environment> escaped_;
    std::vector<Address> tags_;
    /// Set for a planned capture, which has all environments in `escaped_`.
    std::optional<bool> was_waiting_for_lock_;
    /// For a planned capture, the objects that were in the methods' places.
    HashMap<Address, Fields> methods_;
    /// The last `merge` has read an object that nothing in the capture vouches for.
    bool has_unproven_code_ = false;
};

}  // namespace sonde::runtimes::ruby
