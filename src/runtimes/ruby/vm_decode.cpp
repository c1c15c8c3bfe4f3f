// Naming the frames of a capture, after its thread has gone on.
#include <algorithm>

#include "runtimes/ruby/vm.hpp"

namespace sonde::runtimes::ruby {
namespace {

/// In the upper half of an environment's flags.
enum class Magic : uint16_t {
    kMethod = 0x1111,
    kBlock = 0x2222,
    kClass = 0x3333,
    kTop = 0x4444,
    kCMethod = 0x5555,
    kCBlock = 0x6666,
    kEval = 0x7777,
    kRescue = 0x7888,
    kDummy = 0x7999,
};
constexpr uint64_t kLocalFlag = 0x2;
constexpr uint64_t kFinishFlag = 0x20;
constexpr uint64_t kMethodFromBlockFlag = 0x40;

constexpr std::string_view kUnknown = "[unknown Ruby frame]";

std::optional<Magic> magic_of(uint64_t flags) {
    using enum Magic;
    auto magic = static_cast<Magic>(flags >> 16 & 0x7fff);
    constexpr std::array kAll{kMethod, kBlock, kClass,  kTop,  kCMethod,
                              kCBlock, kEval,  kRescue, kDummy};
    return flags % 2 == 1 && std::ranges::count(kAll, magic) != 0 ? std::optional(magic)
                                                                  : std::nullopt;
}

std::string name_of(const Iseq& iseq, const Method* method, uint64_t flags) {
    if (method == nullptr) return iseq.label;
    if ((flags & kMethodFromBlockFlag) != 0) return method->owner_prefix + method->name;
    if (method->kind != Method::Kind::kRuby || !iseq.label.ends_with(iseq.base_label))
        return iseq.label;
    return std::string(iseq.label)
        .insert(iseq.label.size() - iseq.base_label.size(), method->owner_prefix);
}

}  // namespace

Vm::Environment Vm::environment_at(Memory& memory, Address pointer) const {
    if (auto found = escaped_.find(pointer); found != escaped_.end()) return found->second;
    Address start = pointer + kWord - sizeof(Environment);
    auto from = [](const Fields& words, uint64_t at) {
        return Environment{words.at(at), words.at(at + kWord), words.at(at + kWord + kWord)};
    };
    return start - values_start_ < values_.bytes.size()
               ? from(values_, start - values_start_)
               : from(memory.fields(start, sizeof(Environment)), 0);
}

const Method* Vm::method_of(Memory& memory, Environment environment) {
    constexpr int kDeepestNesting = 64;
    for (int level = 0; level < kDeepestNesting && magic_of(environment.flags); level++) {
        const Method* method = code_.method(memory, environment.method);
        if (method != nullptr || (environment.flags & kLocalFlag) != 0) return method;
        // The low bits are a tag.
        environment = environment_at(memory, environment.parent & ~uint64_t{3});
    }
    return nullptr;
}

tracking::MixedFrame Vm::frame_named(std::string name, std::string_view file, uint32_t line,
                                     uint32_t first_line, uint32_t column) {
    constexpr size_t kMostKept = 1 << 16;
    if (scripts_.size() == kMostKept) scripts_.clear();
    std::shared_ptr<tracking::Script>& script =
        scripts_[format("{}:{} {}{}{}", first_line, column, name, '\0', file)];
    if (!script)
        script =
            std::make_shared<tracking::Script>(tracking::Script{{.name = std::move(name),
                                                                 .file = std::string(file),
                                                                 .language = std::string(kLanguage),
                                                                 .line = first_line,
                                                                 .column = column}});
    return {.script = script, .line = line};
}

std::vector<ControlFrame> Vm::decode(Memory& memory) {
    // Those on the heap outlast their frames, until the next collection.
    if (!was_waiting_for_lock_.has_value() && !read_escaped(memory)) escaped_.clear();
    std::vector<Environment> environments;
    std::vector<Address> addresses;
    for (size_t at = 0; at < frames_.bytes.size(); at += layout_.frame_size) {
        environments.push_back(environment_at(memory, frames_.at(at + layout_.frame_ep)));
        addresses.insert(addresses.end(),
                         {environments.back().method, frames_.at(at + layout_.frame_iseq)});
    }
    auto flags = collector_flags_.at<uint8_t>(0);
    code_.prepare(memory, addresses,
                  collector_ && collector_->count != 0
                      ? std::optional(collection_count_.at(0) << 2 | (flags & 3))
                      : std::nullopt,
                  is_collecting());

    std::vector<ControlFrame> frames;
    for (size_t i = environments.size(); i-- > 0;) {
        const Environment& environment = environments[i];
        std::optional<Magic> magic = magic_of(environment.flags);
        Address pc = frames_.at(i * layout_.frame_size + layout_.frame_pc);
        Address address = frames_.at(i * layout_.frame_size + layout_.frame_iseq);
        ControlFrame frame{.is_c = true};
        bool is_known = true;
        if (magic == Magic::kCMethod) {
            const Method* method = code_.method(memory, environment.method);
            is_known = method != nullptr;
            if (is_known) frame.shown = frame_named(method->owner_prefix + method->name);
            if (is_known && method->kind == Method::Kind::kC) frame.code = method->function;
        } else if (magic != Magic::kDummy && magic != Magic::kCBlock &&
                   (magic != Magic::kTop || pc != 0)) {
            // The flag can be set a moment after the frame is there.
            frame = {.is_entry = (environment.flags & kFinishFlag) != 0 || frames.empty() ||
                                 frames.back().is_c};
            const Iseq* iseq = magic ? code_.iseq(memory, address) : nullptr;
            is_known = iseq != nullptr;
            if (is_known) {
                frame.shown = frame_named(
                    name_of(*iseq, method_of(memory, environment), environment.flags), iseq->path,
                    iseq->line_at(pc), iseq->line_at(iseq->code), iseq->column);
                frame.code = iseq->first_handler;
            }
        }
        // The last frame may be half made.
        if (!is_known && i == 0) break;
        if (!is_known) frame.shown = frame_named(std::string(kUnknown));
        frames.push_back(std::move(frame));
    }
    has_unproven_code_ = !std::ranges::all_of(
        std::vector(code_.fresh()), [&](Address address) { return is_proven(memory, address); });
    return frames;
}

bool Vm::is_proven(Memory& memory, Address address) {
    // The flags of an object change as it ages.
    if (auto found = methods_.find(address); found != methods_.end()) {
        Object now(memory, address);
        return !now.bytes.empty() && std::ranges::equal(Bytes(now.bytes).subspan(kWord),
                                                        Bytes(found->second.bytes).subspan(kWord));
    }
    for (size_t at = 0; at < frames_.bytes.size(); at += layout_.frame_size) {
        const Iseq* iseq =
            frames_.at(at + layout_.frame_iseq) == address ? code_.iseq(memory, address) : nullptr;
        if (iseq != nullptr &&
            frames_.at(at + layout_.frame_pc) - iseq->code <= iseq->words * kWord)
            return true;
    }
    return false;
}

bool Vm::is_collecting() const {
    return collector_ && (collector_flags_.at<uint8_t>(0) >> collector_->running_bit & 1) != 0;
}

bool Vm::was_overtaken(Memory& memory) const {
    if (!collector_ || collector_->count == 0 || !has_unproven_code_) return false;
    // Marking in steps can miss what has left the stack before its end.
    constexpr uint8_t kMarking = 1;
    return memory.word(collector_address_ + collector_->count) != collection_count_.at(0) ||
           (!is_collecting() && (collector_flags_.at<uint8_t>(0) & 3) == kMarking &&
            (memory.word(collector_address_ + collector_->flags) & 3) != kMarking);
}

bool Vm::is_collector() const {
    // Others may be running without the lock meanwhile, or in other ractors.
    return is_collecting() && state_.thread.at(layout_.thread_blocking_region) == 0 &&
           (vm_fields_.at<uint32_t>(layout_.vm_ractor_count) < 2 ||
            vm_fields_.at(layout_.vm_lock_owner) == state_.thread.at(layout_.thread_ractor));
}

MixedStack Vm::merge(Memory& memory, std::span<const NativeFrame> natives, journal::WalkEnd end,
                     Mode mode, bool is_waiting) {
    // The starts of fibers, and of some builds' programs, lack the mark of a root.
    constexpr uint64_t kNearTheStart = 256;
    if (natives.empty() ||
        state_.context.at(layout_.context_machine_stack) - natives[0].stack_pointer < kNearTheStart)
        end = journal::WalkEnd::kRoot;
    MixedStack stack{
        .end = end,
        .thread = {
            .id = state_.address,
            .name = objects_.string(memory, state_.thread.at(layout_.thread_name)).value_or(""),
            .is_lightweight = state_.is_lightweight,
            .waits_for_lock = is_waiting && (was_waiting_for_lock_ ? *was_waiting_for_lock_
                                                                   : threads_.waits_for_lock(
                                                                         memory, state_.address))}};
    std::vector<ControlFrame> frames = decode(memory);
    // The first is a dummy.
    stack.thread.has_begun = frames.size() > 1;
    stack.thread.holds_lock = !is_waiting && state_.thread.at(layout_.thread_blocking_region) == 0;
    Interleaver::Input input{natives, frames, tags_,
                             natives.empty() || end != journal::WalkEnd::kRoot};
    input.state_is_leaf = stack.thread.waits_for_lock;
    if (stack.thread.waits_for_lock) input.state = frame_named("[waiting for the GVL]");
    if (!is_waiting && is_collector()) input.state = frame_named("[GC]");
    if (!interleaver_.merge(input, mode, stack.frames)) stack.end = journal::WalkEnd::kOutOfStep;
    if (stack.frames.empty()) stack.frames.push_back(no_frame_);
    return stack;
}

}  // namespace sonde::runtimes::ruby
