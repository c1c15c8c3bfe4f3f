#include "lib/stub/stacks.hpp"

#include <sys/single_threaded.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <ucontext.h>

#include <cerrno>

#include "in_process/state/labels.hpp"
#include "in_process/walking/context.hpp"
#include "lib/stub/libraries.hpp"

// NOLINTBEGIN(performance-no-int-to-ptr): registers hold addresses as numbers.
namespace sonde::stub {
namespace {

/// A leaf function may keep saved registers this far below the stack pointer.
constexpr uint64_t kRedZone = unwind::kNativeCpu == journal::Cpu::kAmd64 ? 128 : 0;
/// Asking for the name costs as much as the rest of a sample.
constexpr uint8_t kSamplesPerName = 16;
SONDE_THREAD_LOCAL uint8_t stacks_sent = 0;

Address stack_pointer_of(const unwind::Registers& registers) noexcept {
    return registers.get(unwind::NativeArch::kRoles.stack_pointer).value_or(0);
}

/// Copies memory that may not be mapped, and returns how many bytes were copied. `pointer` is the
/// stack pointer, and `is_in_use` says that its page is known to be mapped.
size_t read_unknown(Address start, std::span<uint8_t> buffer, Address pointer,
                    bool is_in_use) noexcept {
    iovec into{buffer.data(), buffer.size()};
    iovec from{reinterpret_cast<void*>(start), buffer.size()};
    long result = system_call(SYS_process_vm_readv, own_tid(), &into, 1, &from, 1, 0);
    if (result >= 0 || result == -EFAULT) return static_cast<size_t>(std::max(result, 0L));
    // Past the stack's end lies memory that another thread could unmap between our check and the
    // copy. Go keeps its stacks in memory that it never unmaps.
    bool is_steady = __libc_single_threaded != 0 || layout.is_go;
    uint64_t page = page_size();
    size_t size = 0;
    while (size < buffer.size()) {
        Address at = start + size;
        bool is_own = at / page == pointer / page;
        if (!(is_own && is_in_use) &&
            !((is_own || is_steady) && in_process::is_readable(at / 8 * 8)))
            break;
        size = std::min(size + page - at % page, buffer.size());
    }
    std::memcpy(buffer.data(), reinterpret_cast<void*>(start), size);
    return size;
}

class StackSender {
public:
    StackSender(StackHead& head, bool is_for_heap) noexcept
        : head_(head), is_for_heap_(is_for_heap) {}

    /// Sends the memory from `pointer` to the top of its stack, or a limited amount if that top is
    /// unknown.
    bool send_from(Address pointer) noexcept {
        if (pointer >= own_stack.low + kRedZone && pointer < own_stack.top)
            return send_mapped(pointer - kRedZone, own_stack.top);
        pointer_ = pointer;
        // The page below may be a guard.
        std::array<uint8_t, 1> byte{};
        bool has_red_zone = pointer % page_size() >= kRedZone ||
                            read_unknown(pointer - kRedZone, byte, pointer, false) != 0;
        uint64_t most = std::min<uint64_t>(channel.shared->fallback_copy_size, kMaxStackCopy);
        return send_range(pointer - (has_red_zone ? kRedZone : 0), pointer + most, false);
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
            size_t size = is_mapped
                              ? wanted
                              : read_unknown(start, {writer.end(), wanted}, pointer_, is_for_heap_);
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
    Address pointer_ = 0;
};

/// Finds the context that the kernel saved when it switched to the alternate stack. That context
/// lies near the top, and is recognized by its `uc_stack`.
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
            sender.send_from(stack_pointer_of(in_process::read_registers(*context))));
}

bool send_with_labels(RecordKind kind, const void* record, size_t size,
                      std::initializer_list<std::string_view> texts) noexcept {
    LabelReader read_labels = label_reader.load(std::memory_order_relaxed);
    size_t most = size + (read_labels != nullptr ? sizeof(in_process::ThreadLabels::Packed) : 0);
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
