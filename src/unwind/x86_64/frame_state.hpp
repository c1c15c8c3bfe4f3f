#pragma once

#include "unwind/rule.hpp"
#include "unwind/x86_64/instruction.hpp"

namespace sonde::unwind::x86_64 {

/// An address on the stack, as a distance from what rsp or rbp held where a path began.
struct Place {
    enum class Base : uint8_t { kNone, kUnknown, kStackPointer, kFramePointer };
    Base base = Base::kNone;
    int32_t offset = 0;

    bool is_known() const noexcept { return base > Base::kUnknown; }
    Place plus(int64_t amount) const noexcept;
    bool operator==(const Place&) const = default;
};

/// What the instructions on one path have done to the stack, and to the registers that a function
/// must preserve. Calls are taken to return, and to change neither. Signal-safe.
class FrameState {
public:
    void execute(const Instruction& code) noexcept;

    Place stack_pointer() const noexcept { return sp_; }
    /// For where paths with different stack pointers meet.
    void forget_stack_pointer() noexcept { sp_ = {Place::Base::kUnknown}; }
    /// Whether the path has popped the frame that rbp pointed to where it began.
    bool has_left_frame() const noexcept { return has_left_frame_; }

    /// For a path that began at a function's entry, the rule at its end.
    std::optional<Rule> rule_at_end() const noexcept;
    /// For a path that ends at a return, the rule where it began. `popped` is the return's operand.
    std::optional<Rule> rule_at_start(uint16_t popped) const noexcept;

private:
    struct Preserved {
        /// Where its present value came from; kNone while it has the value that it began with.
        Place source;
        /// Where the path has saved it, and its source at that time.
        Place saved_at;
        Place saved_source;
    };
    /// rbx, rbp and r12 to r15.
    static constexpr size_t kPreservedCount = 6;

    Preserved* preserved(uint8_t number) noexcept;
    Place value_of(uint8_t number) const noexcept;
    void assign(uint8_t number, Place value) noexcept;
    void store(uint8_t number, Place slot) noexcept;
    void load(uint8_t number, Place slot) noexcept;
    void push() noexcept;
    bool has_pushed_over(Place slot) const noexcept;
    void pop(uint8_t number) noexcept;
    bool execute_wide(const Instruction& code) noexcept;

    Place sp_{Place::Base::kStackPointer};
    Place fp_{Place::Base::kFramePointer};
    std::array<Preserved, kPreservedCount> preserved_{};
    Place highest_pushed_;
    bool has_left_frame_ = false;
    bool has_called_kernel_ = false;
    bool is_new_thread_ = false;
};

}  // namespace sonde::unwind::x86_64
