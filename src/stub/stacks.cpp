#include "stub/stacks.hpp"

#include <sys/syscall.h>
#include <sys/uio.h>
#include <ucontext.h>

#include "engines/live/context.hpp"
#include "engines/local/labels.hpp"
#include "stub/libraries.hpp"

// NOLINTBEGIN(performance-no-int-to-ptr): registers hold addresses as numbers.
namespace sonde::stub {
namespace {

/// A leaf function may keep saved registers this far below the stack pointer.
constexpr uint64_t kRedZone = unwind::kNativeCpu == object::Cpu::kAmd64 ? 128 : 0;
/// Asking for the name costs as much as the rest of a sample.
constexpr uint8_t kSamplesPerName = 16;
SONDE_THREAD_LOCAL uint8_t stacks_sent = 0;

Address stack_pointer_of(const unwind::Registers& registers) noexcept {
    return registers.get(unwind::NativeArch::kRoles.stack_pointer).value_or(0);
}

/// Reads memory that may not be mapped, and returns how much of it is.
size_t read_through_kernel(Address start, uint8_t* room, size_t size) noexcept {
    iovec into{room, size};
    iovec from{reinterpret_cast<void*>(start), size};
    return static_cast<size_t>(
        std::max(system_call(SYS_process_vm_readv, own_tid(), &into, 1, &from, 1, 0), 0L));
}

class StackSender {
public:
    StackSender(StackHead& head, bool is_for_heap) noexcept
        : head_(head), is_for_heap_(is_for_heap) {}

    /// From `pointer` to the top of whichever stack that is in.
    bool send_from(Address pointer) noexcept {
        if (pointer >= own_stack.low + kRedZone && pointer < own_stack.top)
            return send_mapped(pointer - kRedZone, own_stack.top);
        if (!may_call(SYS_process_vm_readv) && is_for_heap_)
            return send_mapped(pointer, (pointer / page_size() + 1) * page_size());
        // The page below may be a guard.
        uint8_t byte = 0;
        if (pointer % page_size() >= kRedZone ||
            read_through_kernel(pointer - kRedZone, &byte, 1) != 0)
            pointer -= kRedZone;
        uint64_t most = std::min<uint64_t>(channel.shared->blind_copy, kMaxStackCopy);
        return send_range(pointer, pointer + most, false);
    }

    bool send_mapped(Address start, Address end) noexcept {
        return send_range(start, std::min(end, start + kMaxStackCopy), true);
    }

private:
    bool send_range(Address start, Address end, bool is_mapped) noexcept {
        while (start < end) {
            size_t wanted = std::min<size_t>(end - start, StackPartRecord::kMaxSize);
            StackPartRecord part{start, head_.part_count, is_for_heap_};
            RecordWriter writer(part.kKind, sizeof part + wanted);
            if (!writer) return false;
            writer.add(&part, sizeof part);
            size_t size = is_mapped ? wanted : read_through_kernel(start, writer.end(), wanted);
            if (is_mapped) std::memcpy(writer.end(), reinterpret_cast<void*>(start), size);
            writer.advance(size);
            writer.commit();
            head_.part_count++;
            if (size < wanted) return true;
            start += size;
        }
        if (!is_mapped) head_.flags |= StackHead::kCopyLimited;
        return true;
    }

    StackHead& head_;
    bool is_for_heap_;
};

/// The context that the kernel saved when it moved to the alternate stack. It is near the top, and
/// describes that stack.
const ucontext_t* find_first_context(const stack_t& alternate, Address pointer) noexcept {
    Address top = reinterpret_cast<Address>(alternate.ss_sp) + alternate.ss_size;
    constexpr uint64_t kLeastSize = offsetof(ucontext_t, uc_mcontext) + sizeof(mcontext_t);
    for (Address at = (top - kLeastSize) / 16 * 16; at >= pointer; at -= 16) {
        const auto* context = reinterpret_cast<const ucontext_t*>(at);
        if (context->uc_link == nullptr && context->uc_stack.ss_sp == alternate.ss_sp &&
            context->uc_stack.ss_size == alternate.ss_size)
            return context;
    }
    return nullptr;
}

}  // namespace

SONDE_THREAD_LOCAL StackBounds own_stack;
constinit std::atomic<LabelReader> label_reader = nullptr;

bool send_stack(StackHead& head, bool is_for_heap, const stack_t& alternate) noexcept {
    head.part_count = 0;
    head.flags = has_unreported_code() ? StackHead::kCodeUnreported : 0U;
    if (stacks_sent++ % kSamplesPerName == 0) head.name = own_name();
    StackSender sender(head, is_for_heap);
    Address pointer = stack_pointer_of(head.registers);
    auto low = reinterpret_cast<Address>(alternate.ss_sp);
    if (pointer - low >= alternate.ss_size) return sender.send_from(pointer);
    // One of the program's own signal handlers was interrupted.
    const ucontext_t* context = find_first_context(alternate, pointer);
    return sender.send_mapped(std::max(pointer - kRedZone, low), low + alternate.ss_size) &&
           (context == nullptr ||
            sender.send_from(stack_pointer_of(engines::live::read_registers(*context))));
}

bool send_with_labels(RecordKind kind, const void* record, size_t size,
                      std::initializer_list<std::string_view> texts) noexcept {
    LabelReader read_labels = label_reader.load(std::memory_order_relaxed);
    size_t most =
        size + (read_labels != nullptr ? sizeof(engines::local::ThreadLabels::Packed) : 0);
    for (std::string_view text : texts) most += text.size();
    RecordWriter writer(kind, most);
    if (!writer) return false;
    writer.add(record, size);
    for (std::string_view text : texts) writer.add(text.data(), text.size());
    if (read_labels != nullptr) writer.advance(read_labels(reinterpret_cast<char*>(writer.end())));
    writer.commit();
    return true;
}

}  // namespace sonde::stub
// NOLINTEND(performance-no-int-to-ptr)
