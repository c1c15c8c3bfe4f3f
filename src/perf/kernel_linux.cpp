#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "sonde/perf/kernel.hpp"

namespace sonde::perf {
namespace {

template <class T>
T or_errno(T result) {
    return result < 0 ? -errno : result;
}

class SystemKernel final : public Kernel {
public:
    int open(const perf_event_attr& attributes, int pid, int cpu, int group,
             unsigned long flags) override {
        perf_event_attr writable = attributes;  // On E2BIG the kernel writes its own size back.
        return or_errno(
            static_cast<int>(::syscall(SYS_perf_event_open, &writable, pid, cpu, group, flags)));
    }

    void close(int descriptor) override { ::close(descriptor); }

    int map(int descriptor, size_t size, void** address) override {
        // Writable, so that the kernel honours our tail and does not overwrite unread records.
        *address = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
        return *address == MAP_FAILED ? -errno : 0;
    }

    void unmap(void* address, size_t size) override { ::munmap(address, size); }

    int control(int descriptor, unsigned long request, unsigned long argument) override {
        return or_errno(::ioctl(descriptor, request, argument));
    }

    long read(int descriptor, std::span<uint64_t> values) override {
        return or_errno(::read(descriptor, values.data(), values.size_bytes()));
    }

    int poll(std::span<pollfd> descriptors, int timeout_ms) override {
        return or_errno(::poll(descriptors.data(), descriptors.size(), timeout_ms));
    }

    std::optional<std::string> setting(const char* path) override {
        int descriptor = ::open(path, O_RDONLY | O_CLOEXEC);
        if (descriptor < 0) return std::nullopt;
        std::array<char, 4096> text{};
        ssize_t size = ::read(descriptor, text.data(), text.size());
        ::close(descriptor);
        if (size < 0) return std::nullopt;
        std::string content(text.data(), static_cast<size_t>(size));
        return content.substr(0, content.find('\n'));
    }

    size_t page_size() override { return static_cast<size_t>(::sysconf(_SC_PAGESIZE)); }
};

/// It has no guard that a fork could copy locked, and is still there for threads that run at exit.
constinit union Forever {
    constexpr Forever() : kernel() {}
    ~Forever() {}  // NOLINT(modernize-use-equals-default): that would be deleted.
    SystemKernel kernel;
} forever;

}  // namespace

Kernel& Kernel::system() { return forever.kernel; }

}  // namespace sonde::perf
