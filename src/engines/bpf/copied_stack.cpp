#include "engines/bpf/copied_stack.hpp"

#include "sampling/native_trail.hpp"

namespace sonde::engines::bpf {
namespace {

unwind::Registers registers_of(const Sample& sample) {
    unwind::Registers registers;
    if constexpr (unwind::kNativeCpu == journal::Cpu::kArm64) {
        for (size_t number = 0; number <= kInstructionPointer; number++) {
            if (number < kMaxRegisters) registers.set(number, sample.registers[number]);
        }
    } else {
        // For each of DWARF's registers from rax to rip, its place in pt_regs.
        constexpr std::array<uint8_t, 17> kPlaces{10, 12, 11, 5, 13, 14, 4, 19, 9,
                                                  8,  7,  6,  3, 2,  1,  0, 16};
        for (size_t number = 0; number < kPlaces.size(); number++)
            registers.set(number, sample.registers[kPlaces[number]]);
    }
    registers.instruction = sample.registers[kInstructionPointer];
    return registers;
}

}  // namespace

/// The walker's StackReader.
struct CopiedStack::Reader {
    CopiedStack* owner;
    /// Nearly all reads fall in the first stretch.
    unwind::StackCopy first;
    Address stack_end;

    static unwind::StackCopy copy_of(Bytes record, const Stretch& stretch) {
        return {stretch.address, record.subspan(stretch.offset, stretch.size)};
    }

    bool read(Address address, uint64_t& word) const noexcept {
        if (!first.read(address, word) && !read_elsewhere(owner, address, word)) return false;
        if (address < stack_end) owner->use_.end = std::max(owner->use_.end, address + sizeof word);
        return true;
    }

    [[gnu::noinline]] static bool read_elsewhere(CopiedStack* stack, Address address,
                                                 uint64_t& word) noexcept {
        for (const Stretch& stretch : stack->stretches_) {
            if (copy_of(stack->record_, stretch).read(address, word)) return true;
        }
        stack->use_.missed = address;
        return false;
    }
};

void CopiedStack::assign(Bytes record, sampling::AttachedRuntime* runtime) {
    runtime_ = runtime;
    natives_.clear();
    record_ = record;
    sample_ = reinterpret_cast<const Sample*>(record.data());
    stretches_ = std::span(sample_->stretches).first(sample_->stretch_count);
    registers_ = registers_of(*sample_);
    use_ = {};
}

Bytes CopiedStack::bytes_at(Address address) const {
    for (const Stretch& stretch : stretches_) {
        if (uint64_t skipped = address - stretch.address; skipped < stretch.size)
            return record_.subspan(stretch.offset + skipped, stretch.size - skipped);
    }
    return {};
}

tracking::RawStack CopiedStack::walk(const tracking::AddressSpace& space,
                                     unwind::RuleCache& cache) {
    use_ = {};
    Reader reader{this, Reader::copy_of(record_, has_memory() ? stretches_[0] : Stretch{}),
                  sample_->stack_end};
    std::span frames(frames_.get(), kMaxFrames);
    unwind::Walk walk;
    if (runtime_ == nullptr) {
        walk = unwind::walk<unwind::NativeArch>(registers_, reader, space, cache, frames);
    } else {
        sampling::NativeTrail trail(space, *runtime_);
        walk = unwind::walk_exactly<unwind::NativeArch>(registers_, reader, trail, frames);
        natives_ = trail.finish();
    }
    Address reached = sample_->stack_end;
    if ((sample_->head.flags & kIsLimited) != 0) {
        reached = 0;
        for (const Stretch& stretch : stretches_) {
            if (stretch.address < sample_->stack_end)
                reached = std::max<Address>(reached, stretch.address);
        }
    }
    bool is_page_absent = use_.missed >= sample_->stack_start && use_.missed < reached;
    if (lacks_memory(walk.end) && is_page_absent) walk.end = journal::WalkEnd::kPageAbsent;
    return {.user = frames.first(walk.frame_count), .end = walk.end};
}

}  // namespace sonde::engines::bpf
