#include "engines/bpf/ring.hpp"

#include <linux/bpf.h>
#include <sched.h>
#include <unistd.h>

namespace sonde::engines::bpf {
namespace {

template <class T>
T load_acquire(const uint8_t* place) {
    return __atomic_load_n(reinterpret_cast<const T*>(place), __ATOMIC_ACQUIRE);
}

}  // namespace

Result<Ring> Ring::map(int descriptor, size_t size) {
    auto page = static_cast<size_t>(::sysconf(_SC_PAGESIZE));
    Ring ring;
    SONDE_ASSIGN(ring.consumed_, map_memory<uint64_t>(descriptor, 0, page, PROT_READ | PROT_WRITE));
    SONDE_ASSIGN(ring.produced_, map_memory<uint8_t>(descriptor, page, page + size, PROT_READ));
    ring.records_ = {ring.produced_.get() + page, size};
    return ring;
}

Bytes Ring::peek() {
    while (position_ != load_acquire<uint64_t>(produced_.get())) {
        Bytes rest = records_.subspan(offset());
        auto header = load_acquire<uint32_t>(rest.data());
        if ((header & BPF_RINGBUF_BUSY_BIT) != 0) {
            ::sched_yield();
            continue;
        }
        size_t size = header & ~uint32_t{BPF_RINGBUF_DISCARD_BIT};
        next_position_ = position_ + (BPF_RINGBUF_HDR_SZ + size + 7) / 8 * 8;
        if ((header & BPF_RINGBUF_DISCARD_BIT) != 0) {
            pop();
            continue;
        }
        rest = rest.subspan(BPF_RINGBUF_HDR_SZ);
        if (size <= rest.size()) return rest.first(size);
        if (joined_.empty()) {
            joined_.assign(rest.begin(), rest.end());
            joined_.insert(joined_.end(), records_.data(), records_.data() + size - rest.size());
        }
        return joined_;
    }
    return {};
}

void Ring::pop() {
    joined_.clear();
    position_ = next_position_;
    __atomic_store_n(consumed_.get(), position_, __ATOMIC_RELEASE);
}

}  // namespace sonde::engines::bpf
