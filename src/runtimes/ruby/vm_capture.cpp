// Finding the VM, and copying a thread's state while it stands still.
#include <algorithm>

#include "runtimes/ruby/vm.hpp"

namespace sonde::runtimes::ruby {
namespace {

constexpr uint64_t kMostData = 64 * kMiB;
/// Ruby's default is 1 MiB.
constexpr uint64_t kLargestStack = 256 * kMiB;
constexpr size_t kMostTags = 1 << 16;

}  // namespace

bool Vm::find_roots(Memory& memory, Image& image) {
    std::array<std::function<bool(Address)>, 2> fits{
        [&](Address value) { return threads_.is_vm(memory, value); },
        [&](Address value) { return objects_.find_plus(memory, value) != 0; }};
    for (size_t i = 0; i < fits.size(); i++) {
        bool is_found = fits[i](memory.word(image.bias + raw(image.roots[i])));
        for (ImageRange range : image.data) {
            Fields data = is_found ? Fields()
                                   : memory.fields(image.bias + raw(range.start),
                                                   std::min(range.size, kMostData));
            for (size_t at = 0; at < data.bytes.size() && !is_found; at += kWord) {
                uint64_t value = data.at(at);
                is_found = Memory::is_pointer(value) && value % kWord == 0 && fits[i](value);
                if (is_found) image.roots[i] = ImageAddress{raw(range.start) + at};
            }
        }
        if (!is_found) return false;
    }
    return true;
}

Result<std::unique_ptr<Vm>> Vm::attach(Memory& memory, Image& image) {
    auto vm = std::make_unique<Vm>(image.has_long_mutexes ? with_long_mutexes(*image.layout)
                                                          : *image.layout);
    auto misfit = [&](std::string_view what) {
        return fail("its {} not laid out as in Ruby {}.{}", what, image.layout->major,
                    image.layout->minor);
    };
    if (!vm->find_roots(memory, image)) return misfit("VM has not started, or is");
    vm->address_ = memory.word(image.bias + raw(image.roots[0]));
    if (!vm->threads_.begin(memory, vm->address_)) return misfit("threads are");
    if (!vm->objects_.begin(memory, vm->address_, image.bias + raw(image.roots[1])))
        return misfit("classes are");
    // The first frame of a stack does not change while the thread runs.
    std::vector<ThreadState> threads = vm->threads_.list(memory);
    const Layout& layout = vm->layout_;
    if (threads.empty()) return misfit("threads are");
    const Fields& context = threads[0].context;
    Address stack = context.at(layout.context_stack);
    Address first = stack + context.at(layout.context_stack_words) * kWord - layout.frame_size;
    constexpr uint64_t kDummy = 0x7999;
    if ((memory.word(memory.word(first + layout.frame_ep)) >> 16 & 0x7fff) != kDummy)
        return misfit("frames are");
    if (image.collector)
        vm->collector_address_ = memory.word(vm->address_ + image.collector->owner);
    // Its first word can be a counter that is 0 just now, so it need only be readable.
    if (!memory.fields(vm->collector_address_, kWord).bytes.empty())
        vm->collector_ = image.collector;
    return vm;
}

bool Vm::capture(Memory& memory, uint32_t tid, Address stack_pointer, bool must_find) {
    auto state = threads_.find(memory, tid, stack_pointer, must_find);
    return state && capture(memory, *std::move(state));
}

bool Vm::capture(Memory& memory, ThreadState state, bool is_planned) {
    state_ = std::move(state);
    Address stack = state_.context.at(layout_.context_stack);
    Address leaf = state_.context.at(layout_.context_frame);
    uint64_t size = state_.context.at(layout_.context_stack_words) * kWord;
    // A thread gets its stack with its first turn.
    if (stack == 0) size = leaf = 0;
    if (size > kLargestStack || leaf - stack > size ||
        (stack + size - leaf) % layout_.frame_size != 0)
        return false;
    // The last capture's length is a good guess of how many values are needed.
    values_start_ = stack;
    std::vector<MemoryPiece> pieces{
        frames_.from(leaf, stack + size - leaf),
        values_.from(stack, is_planned ? 0 : std::min(values_used_ + kKiB, size)),
        vm_fields_.from(address_, layout_.vm_lock_owner + kWord)};
    if (collector_) {
        pieces.push_back(collector_flags_.from(collector_address_ + collector_->flags, 1));
        pieces.push_back(collection_count_.from(collector_address_ + collector_->count, kWord));
    }
    if (!memory.read(pieces)) return false;
    values_used_ = 0;
    escaped_.clear();
    for (size_t at = 0; at < frames_.bytes.size(); at += layout_.frame_size) {
        Address pointer = frames_.at(at + layout_.frame_ep);
        if (pointer - stack < size && !is_planned) {
            values_used_ = std::max(values_used_, pointer - stack + kWord);
        } else {
            escaped_[pointer];
        }
    }
    if (values_used_ > values_.bytes.size() &&
        !memory.read(std::array{values_.from(stack, values_used_)}))
        return false;
    was_waiting_for_lock_.reset();
    methods_.clear();
    if (is_planned) {
        was_waiting_for_lock_ = threads_.waits_for_lock(memory, state_.address);
        // The last frame may be half made.
        if (!read_escaped(memory) && frames_.bytes.size() > layout_.frame_size) {
            escaped_.erase(frames_.at(layout_.frame_ep));
            frames_.bytes.erase(frames_.bytes.begin(), frames_.bytes.begin() + layout_.frame_size);
            if (!read_escaped(memory)) return false;
        }
        for (auto& [pointer, environment] : escaped_) {
            Object object(memory, environment.method);
            if (object.is(Type::kSpecialVariables)) environment.method = object.klass();
            if (object.is(Type::kMethod)) methods_[environment.method] = std::move(object);
        }
    }
    tags_.clear();
    if (interleaver_.wants_tags()) read_tags(memory);
    return true;
}

bool Vm::read_escaped(Memory& memory) {
    std::vector<MemoryPiece> pieces;
    pieces.reserve(escaped_.size());
    for (auto& [pointer, environment] : escaped_)
        pieces.push_back({pointer + kWord - sizeof environment,
                          {reinterpret_cast<uint8_t*>(&environment), sizeof environment}});
    return memory.read(pieces);
}

void Vm::read_tags(Memory& memory) {
    Address stack_end = state_.context.at(layout_.context_machine_stack);
    // The link follows a jump buffer: the compiler's or libc's, as Ruby was configured.
    for (uint32_t link : {7 * kWord, 27 * kWord}) {
        tags_.clear();
        Address tag = state_.context.at(layout_.context_tag);
        for (; tag > (tags_.empty() ? 0 : tags_.back()) && tag < stack_end &&
               tags_.size() < kMostTags;
             tag = memory.word(tag + link))
            tags_.push_back(tag);
        // Every stack has one at its root, beside those of the VM's activations.
        if (tag == 0 && tags_.size() > 1) return;
    }
    tags_.resize(std::min<size_t>(tags_.size(), 1));
}

}  // namespace sonde::runtimes::ruby
