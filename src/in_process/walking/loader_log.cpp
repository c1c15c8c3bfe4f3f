#include <deque>
#include <map>
#include <mutex>

#include "in_process/state/threads.hpp"
#include "in_process/walking/loader_log.hpp"
#include "os/clock.hpp"
#include "tracking/system.hpp"

namespace sonde::in_process {
namespace {

struct Reports {
    /// The last report has the version `newest_report`. A report that is not an image stands for an
    /// unload.
    std::deque<tracking::MappedFile> unread;
    /// The version that each reader has reached.
    std::map<const LoaderLog*, uint64_t> readers;
};

/// Guards `reports`, and the changes of `newest_report`.
constinit Mutex reports_mutex;
constinit Reports* reports = nullptr;
constinit std::atomic<uint64_t> newest_report = 1;

void forget_what_all_have_read() {
    uint64_t oldest = newest_report;
    for (auto [reader, version] : reports->readers) oldest = std::min(oldest, version);
    while (reports->unread.size() > newest_report - oldest) reports->unread.pop_front();
}

}  // namespace

void LoaderLog::listen() {
    if (reports != nullptr) return;
    reports = new Reports;
    ask_for_reports();
}

void LoaderLog::report(const std::function<tracking::MappedFile()>& describe) noexcept {
    HostStateGuard host_state;
    Ignoring own;
    std::scoped_lock lock(reports_mutex);
    if (reports->readers.empty()) return;
    try {
        reports->unread.push_back(describe());
        newest_report++;
    } catch (const std::exception&) {
        // Frames in this library will be unknown.
        return;
    }
}

void LoaderLog::reset_after_fork() {
    Ignoring own;
    reports_mutex = {};
    reports = new Reports;
}

uint64_t LoaderLog::version() noexcept { return newest_report; }

LoaderLog::~LoaderLog() {
    if (version_ == 0) return;
    std::scoped_lock lock(reports_mutex);
    reports->readers.erase(this);
    forget_what_all_have_read();
}

void LoaderLog::begin() {
    {
        std::scoped_lock lock(reports_mutex);
        reports->readers[this] = version_ = newest_report;
    }
    // Libraries that change during the scan are reported too, and those reports are applied
    // afterwards.
    for (const tracking::MappedFile& file : tracking::scan_mappings(own_pid()))
        space_.map(tracking::Mapping::of(file, modules_.identify(file)));
}

void LoaderLog::drain(const std::function<void()>& read_samples) {
    uint64_t before = newest_report;
    read_samples();
    space_of(before);
}

const tracking::AddressSpace* LoaderLog::space_of(uint64_t version) {
    while (version_ < version) {
        tracking::MappedFile file;
        {
            std::scoped_lock lock(reports_mutex);
            file = reports->unread[reports->unread.size() - (newest_report - version_)];
            reports->readers[this] = ++version_;
            forget_what_all_have_read();
        }
        space_.map(file.is_image() ? tracking::Mapping::of(file, modules_.identify(file))
                                   : tracking::Mapping{file.start, file.start + file.size});
    }
    return &space_;
}

void LoaderLog::scan_generated_code() {
    constexpr int kRestFactor = 100;
    Nanoseconds start = monotonic_now();
    if (start < next_poll_) return;
    for (const tracking::MappedFile& file : tracking::scan_mappings(own_pid())) {
        if (!file.is_image()) space_.map(tracking::Mapping::of(file, modules_.anonymous()));
    }
    next_poll_ = start + kRestFactor * (monotonic_now() - start);
}

}  // namespace sonde::in_process
