#pragma once

#include "in_process/walking/code_history.hpp"
#include "tracking/modules.hpp"

namespace sonde::in_process {

/// Follows this process's code where the loader reports each library as it comes and goes. A
/// version is a number of reports. A library on a thread's stack cannot go, so a stack is right
/// under any version that was current while its thread stood still or was in the profiler.
class LoaderLog final : public CodeHistory {
public:
    explicit LoaderLog(tracking::Modules& modules) : modules_(modules) {}
    LoaderLog(const LoaderLog&) = delete;
    LoaderLog& operator=(const LoaderLog&) = delete;
    ~LoaderLog() override;

    /// Has the loader report from now on. It takes the loader's lock, so the worker must not.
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
    /// Adds the code that has no file, of which the loader knows nothing. Called often, it does
    /// nothing.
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
