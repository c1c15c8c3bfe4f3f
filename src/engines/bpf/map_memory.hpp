#pragma once

#include <sys/mman.h>

#include <cerrno>
#include <memory>

#include "base/error.hpp"

namespace sonde::engines::bpf {

struct Unmapper {
    size_t size = 0;
    void operator()(void* start) const { ::munmap(start, size); }
};

/// A part of a BPF map that is mapped into this process, and not into its children.
template <class T>
using MapMemory = std::unique_ptr<T, Unmapper>;

template <class T>
Result<MapMemory<T>> map_memory(int map, size_t offset, size_t size, int protection) {
    void* start = ::mmap(nullptr, size, protection, MAP_SHARED, map, static_cast<off_t>(offset));
    if (start == MAP_FAILED) return system_error("cannot map the memory of a BPF map", errno);
    ::madvise(start, size, MADV_DONTFORK);
    return MapMemory<T>(static_cast<T*>(start), {size});
}

}  // namespace sonde::engines::bpf
