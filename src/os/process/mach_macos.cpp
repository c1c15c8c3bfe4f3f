#include <mach/mach.h>
#include <sys/select.h>
#include <unistd.h>

#include <cstring>

#include "os/process/mach.hpp"

namespace sonde::os::mach {
namespace {

/// For the calls that fill a structure whose size is counted in words.
template <class Info, class Flavor, class Word>
std::optional<Info> query(kern_return_t (*call)(Port, Flavor, Word*, mach_msg_type_number_t*),
                          Port port, std::type_identity_t<Flavor> flavor) noexcept {
    Info info{};
    mach_msg_type_number_t count = sizeof info / sizeof(natural_t);
    if (call(port, flavor, reinterpret_cast<Word*>(&info), &count) != KERN_SUCCESS)
        return std::nullopt;
    return info;
}

TaskStatus::State state_of(int run_state) noexcept {
    using enum TaskStatus::State;
    switch (run_state) {
        case TH_STATE_RUNNING: return kRunning;
        case TH_STATE_STOPPED: return kStopped;
        case TH_STATE_UNINTERRUPTIBLE: return kUninterruptible;
        case TH_STATE_HALTED: return kDead;
        default: return kWaiting;
    }
}

class RealSystem final : public System {
public:
    std::optional<TaskStatus> status_of(uint32_t pid) override { return process_status(pid); }
    std::vector<uint32_t> children_of(uint32_t pid) override { return os::children_of(pid); }

    std::optional<Port> task_of(uint32_t pid) override {
        if (static_cast<pid_t>(pid) == ::getpid()) return mach_task_self();
        mach_port_t task = MACH_PORT_NULL;
        if (::task_for_pid(mach_task_self(), static_cast<int>(pid), &task) != KERN_SUCCESS)
            return std::nullopt;
        return task;
    }

    std::vector<Port> threads_of(Port task) override {
        thread_act_array_t list = nullptr;
        mach_msg_type_number_t count = 0;
        if (::task_threads(task, &list, &count) != KERN_SUCCESS) return {};
        std::vector<Port> threads(list, list + count);
        ::vm_deallocate(mach_task_self(), reinterpret_cast<vm_address_t>(list),
                        count * sizeof *list);
        return threads;
    }

    void release(Port port) override {
        // That one is only borrowed.
        if (port != mach_task_self()) ::mach_port_deallocate(mach_task_self(), port);
    }

    Address image_list(Port task) override {
        auto info = query<task_dyld_info>(::task_info, task, TASK_DYLD_INFO);
        return info ? info->all_image_info_addr : 0;
    }

    void wait(int wake, Nanoseconds timeout) override {
        fd_set readable{};
        if (wake >= 0) FD_SET(wake, &readable);
        timespec time{timeout / kSecond, timeout % kSecond};
        ::pselect(wake + 1, &readable, nullptr, nullptr, &time, nullptr);
    }

    uint32_t id_of(Port thread) noexcept override {
        auto info = query<thread_identifier_info>(::thread_info, thread, THREAD_IDENTIFIER_INFO);
        return info ? static_cast<uint32_t>(info->thread_id) : 0;
    }

    std::optional<ThreadInfo> describe(Port thread) noexcept override {
        auto info = query<thread_extended_info>(::thread_info, thread, THREAD_EXTENDED_INFO);
        if (!info) return std::nullopt;
        ThreadInfo found{static_cast<Nanoseconds>(info->pth_user_time + info->pth_system_time),
                         state_of(info->pth_run_state)};
        std::memcpy(found.name.data(), info->pth_name, found.name.size() - 1);
        return found;
    }

    bool suspend(Port thread) noexcept override { return ::thread_suspend(thread) == KERN_SUCCESS; }
    void resume(Port thread) noexcept override { ::thread_resume(thread); }

    std::optional<CpuRegisters> registers_of(Port thread) noexcept override {
        CpuRegisters registers;
        size_t number = 0;
#if defined(__aarch64__)
        auto state = query<arm_thread_state64_t>(::thread_get_state, thread, ARM_THREAD_STATE64);
        if (!state) return std::nullopt;
        for (uint64_t value : state->__x) registers.set(number++, value);
        // Those of an arm64e program are signed.
        constexpr uint64_t kAddress = (uint64_t{1} << 47) - 1;
        for (uint64_t value : {state->__fp, state->__lr, state->__sp, state->__pc})
            registers.set(number++, value & kAddress);
#else
        auto state = query<x86_thread_state64_t>(::thread_get_state, thread, x86_THREAD_STATE64);
        if (!state) return std::nullopt;
        const x86_thread_state64_t& r = *state;
        for (uint64_t value :
             {r.__rax, r.__rdx, r.__rcx, r.__rbx, r.__rsi, r.__rdi, r.__rbp, r.__rsp, r.__r8,
              r.__r9, r.__r10, r.__r11, r.__r12, r.__r13, r.__r14, r.__r15, r.__rip})
            registers.set(number++, value);
#endif
        // Both CPUs number the instruction pointer last.
        registers.instruction = registers.get(number - 1).value_or(0);
        return registers;
    }

    bool read(Port task, Address start, std::span<uint8_t> buffer) noexcept override {
        vm_size_t size = 0;
        return ::vm_read_overwrite(task, start, buffer.size(),
                                   reinterpret_cast<vm_address_t>(buffer.data()),
                                   &size) == KERN_SUCCESS;
    }

    std::optional<Region> region_from(Port task, Address address) noexcept override {
        vm_address_t start = address;
        vm_size_t size = 0;
        natural_t depth = 0;
        // The short form does not count pages.
        vm_region_submap_short_info_64 info{};
        mach_msg_type_number_t count = VM_REGION_SUBMAP_SHORT_INFO_COUNT_64;
        if (::vm_region_recurse_64(task, &start, &size, &depth, reinterpret_cast<int*>(&info),
                                   &count) != KERN_SUCCESS)
            return std::nullopt;
        return Region{start, start + size, (info.protection & VM_PROT_READ) != 0,
                      info.user_tag == VM_MEMORY_STACK,
                      (info.protection & VM_PROT_EXECUTE) != 0 && info.is_submap == 0 &&
                          info.external_pager == 0};
    }
};

}  // namespace

System& System::real() {
    // Never destroyed, as the library's worker outlives the host's destructors.
    static auto* system = new RealSystem;
    return *system;
}

}  // namespace sonde::os::mach
