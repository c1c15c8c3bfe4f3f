#include <dirent.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <utility>

#include "perf/instructions.hpp"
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

    int list(const char* folder, std::vector<std::string>& names) override {
        DIR* stream = ::opendir(folder);
        if (stream == nullptr) return -errno;
        while (const dirent* entry = ::readdir(stream)) {
            if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
        }
        return ::closedir(stream);
    }

    int open_folder(const char* folder) override {
        return or_errno(::open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    }

    int open_waker() override { return or_errno(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)); }

    void wake(int waker) override { ::eventfd_write(waker, 1); }

    int open_set(std::span<const pollfd> members) override {
        int set = or_errno(::epoll_create1(EPOLL_CLOEXEC));
        for (size_t i = 0; i < members.size() && set >= 0; i++) {
            epoll_event wanted{.events = EPOLLIN};
            int status = or_errno(::epoll_ctl(set, EPOLL_CTL_ADD, members[i].fd, &wanted));
            if (status < 0) ::close(std::exchange(set, status));
        }
        return set;
    }

    void remove_from_set(int set, int member) override {
        ::epoll_ctl(set, EPOLL_CTL_DEL, member, nullptr);
    }

    uint64_t read_hardware_counter(uint32_t number) override { return counter_now(number); }
    uint64_t read_hardware_clock() override { return clock_now(); }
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
