#include "runtimes/ruby/ruby.hpp"

#include "runtimes/ruby/binary.hpp"

namespace sonde::runtimes::ruby {
namespace {

class RubyRuntime final : public Runtime {
public:
    RubyRuntime(std::shared_ptr<Binary> binary, std::unique_ptr<Vm> vm, Mode mode)
        : binary_(std::move(binary)), vm_(std::move(vm)), mode_(mode) {}

    bool capture(Memory& memory, const NativeThread& thread) override {
        if (thread.plan_result != 0) {
            auto state = vm_->threads().read(memory, thread.plan_result);
            return state && vm_->capture(memory, *std::move(state), true);
        }
        // A thread that waits for its first turn has no frame of Ruby's yet.
        bool must_find = vm_->runs_ruby(thread.frames) ||
                         (thread.is_waiting && vm_->threads().is_dedicated(thread.tid));
        return vm_->capture(memory, thread.tid, thread.stack_pointer, must_find);
    }
    MixedStack decode(Memory& memory, std::span<const NativeFrame> natives, journal::WalkEnd end,
                      bool is_waiting) override {
        return vm_->merge(memory, natives, end, mode_, is_waiting);
    }
    bool is_stale(Memory& memory) const override { return vm_->was_overtaken(memory); }
    CapturePlan plan() const override { return vm_->plan(); }

    bool runs_in(std::span<const NativeFrame> natives) const override {
        return vm_->runs_ruby(natives);
    }
    std::span<const tracking::MixedFrame> frames_of_other_threads() const override {
        return mode_ == Mode::kOnly ? vm_->no_frames() : std::span<const tracking::MixedFrame>();
    }
    std::optional<unwind::Recipe> leave_jit_code(const tracking::AddressSpace& space,
                                                 const unwind::Frame& frame) override {
        return binary_->leave_jit_code(space, frame);
    }

    bool waits_for_lock(Memory& memory, Address thread) const override {
        return vm_->threads().waits_for_lock(memory, thread);
    }
    void capture_each_thread(Memory& memory,
                             const std::function<void(Address)>& captured) override {
        for (ThreadState& thread : vm_->threads().list(memory)) {
            Address id = thread.address;
            if (vm_->capture(memory, std::move(thread))) captured(id);
        }
    }
    void forget_thread(uint32_t tid) override { vm_->threads().forget(tid); }

private:
    std::shared_ptr<Binary> binary_;
    std::unique_ptr<Vm> vm_;
    Mode mode_;
};

class RubyBinary final : public RuntimeBinary {
public:
    RubyBinary(std::shared_ptr<Binary> binary, Mode mode)
        : binary_(std::move(binary)), mode_(mode) {}

    Result<std::unique_ptr<Runtime>> attach(Memory& memory, Address bias) override {
        binary_->image().bias = bias;
        SONDE_ASSIGN(std::unique_ptr<Vm> vm, Vm::attach(memory, binary_->image()));
        return std::unique_ptr<Runtime>(
            std::make_unique<RubyRuntime>(binary_, std::move(vm), mode_));
    }

private:
    std::shared_ptr<Binary> binary_;
    Mode mode_;
};

Result<std::shared_ptr<RuntimeBinary>> detect(const tracking::Module& module, Options options) {
    std::shared_ptr<Binary> binary = Binary::of(module);
    if (!binary) return std::shared_ptr<RuntimeBinary>();
    auto layout = options.forced != nullptr ? options.forced : layout_for(binary->version());
    if (!layout) return fail("{}. --force-version tries another's layout", layout.error().message);
    binary->image().layout = *layout;
    return std::shared_ptr<RuntimeBinary>(
        std::make_shared<RubyBinary>(std::move(binary), options.mode));
}

}  // namespace

RuntimeKind runtime_kind(Options options) {
    return {.language = std::string(kLanguage),
            .detect = [options](const tracking::Module& module) { return detect(module, options); },
            .has_plan = true,
            .queues_sleepers = true};
}

}  // namespace sonde::runtimes::ruby
