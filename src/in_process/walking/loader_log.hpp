#pragma once

#include "in_process/walking/code_history.hpp"
#include "tracking/modules.hpp"

namespace sonde::in_process {

/// Tracks this process's code on systems whose loader reports each load and unload. A version is a
/// count of reports. A library on a thread's stack cannot be unloaded, so a stack is valid under
/// any version that was current while its thread was suspended or in the profiler.
class LoaderLog final : public CodeHistory {
public:
    explicit LoaderLog(tracking::Modules& modules) : modules_(modules) {}
    LoaderLog(const LoaderLog&) = delete;
    LoaderLog& operator=(const LoaderLog&) = delete;
    ~LoaderLog() override;

    /// Subscribes to the loader's reports. This takes the loader's lock, so the worker must not
    /// call it.
    static void listen();
    /// For the loader's callback. `describe` is called only if anyone is reading.
    static void report(const std::function<tracking::MappedFile()>& describe) noexcept;
    /// Abandons the parent's readers.
    static void reset_after_fork();
    /// Never 0. It takes no lock.
    static uint64_t version() noexcept;

    void begin() override;
    void drain(const std::function<void()>& read_samples) override;
    /// It never goes back to an earlier version.
    const tracking::AddressSpace* space_of(uint64_t version) override;
    /// Adds the code that has no file, which the loader does not report. The scans are
    /// rate-limited, so frequent calls are cheap.
    void scan_generated_code();

private:
    static void ask_for_reports();

    tracking::Modules& modules_;
    tracking::AddressSpace space_;
    /// 0 before `begin`.
    uint64_t version_ = 0;
    Nanoseconds next_poll_ = 0;
};

}  // namespace sonde::in_process
