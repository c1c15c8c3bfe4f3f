#pragma once

#include <cstdint>
#include <vector>

#include "runtimes/plan_step.h"

namespace sonde::runtimes {

/// A small program that finds a runtime's state for the current thread, and copies all the memory
/// that `Runtime::capture` will read. It lets an engine take a sample inside an interrupt, where
/// none of our code can run. The methods append the steps that plan_step.h describes.
class CapturePlan {
public:
    struct Register {
        unsigned char number = kZeroRegister;
    };
    struct Label {
        unsigned number = 0;
    };
    static constexpr Register kZero{kZeroRegister};
    static constexpr Register kThreadPointer{kThreadPointerRegister};
    static constexpr Register kStackPointer{kStackPointerRegister};
    static constexpr Register kResult{kResultRegister};

    Register new_register() { return {next_register_++}; }
    Label new_label();
    /// Has jumps to `label` lead to the next step.
    void place(Label label) { places_[label.number] = static_cast<unsigned>(steps_.size()); }

    void finish() { append(kFinish, kZero); }
    void set(Register a, Register b, uint64_t addend = 0) { append(kSet, a, b, addend); }
    void add(Register a, Register b, int64_t factor = 1) {
        append(kAdd, a, b, static_cast<uint64_t>(factor));
    }
    void load(Register a, Register base, uint64_t offset) { append(kLoad, a, base, offset); }
    void copy(Register base, uint64_t offset, unsigned size) {
        append(kCopy, kZero, base, offset, size);
    }
    void copy_downward(Register base, uint64_t offset, unsigned size) {
        append(kCopyDownward, kZero, base, offset, size);
    }
    void copy_upward(Register start, unsigned size) { append(kCopyUpward, kZero, start, 0, size); }
    void copy_range(Register start, Register size) { append(kCopyRange, start, size); }
    void field(Register a, unsigned offset, uint64_t mask = UINT64_MAX) {
        append(kField, a, kZero, mask, offset);
    }
    /// As `load`, and the word is part of the copy.
    void copy_and_load(Register a, Register base, uint64_t offset);
    void digest(Register a, Register seed) { append(kDigest, a, seed); }
    void jump(Label to) { jump_if_equal(kZero, kZero, to); }
    void jump_if_equal(Register a, Register b, Label to) {
        append(kJumpIfEqual, a, b, 0, to.number);
    }
    void jump_if_below(Register a, uint64_t limit, Label to) {
        append(kJumpIfBelow, a, kZero, limit, to.number);
    }
    void jump_if_below(Register a, Register limit, Label to) {
        append(kJumpIfBelow, a, limit, 0, to.number);
    }
    void jump_if_seen(Register key, Register digest, Label to) {
        append(kJumpIfSeen, key, digest, 0, to.number);
    }
    void recall(Register a) { append(kRecall, a); }
    void wake_recorder() { append(kWakeRecorder, kZero); }
    void remember(Register a) { append(kRemember, a); }

    /// The steps, with each jump's label replaced by its place.
    std::vector<PlanStep> steps() const;

private:
    void append(PlanOperation operation, Register a, Register b = kZero, uint64_t number = 0,
                unsigned size = 0) {
        steps_.push_back({static_cast<unsigned char>(operation), a.number, b.number, size, number});
    }

    std::vector<PlanStep> steps_;
    std::vector<unsigned> places_;
    unsigned char next_register_ = kFirstFreeRegister;
};

}  // namespace sonde::runtimes
