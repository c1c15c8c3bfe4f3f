#include <deque>
#include <map>
#include <mutex>

#include "base/clock.hpp"
#include "engines/local/imports_windows.hpp"
#include "engines/local/loader_log.hpp"
#include "engines/local/threads.hpp"
#include "trace/system.hpp"
#include "trace/win32.hpp"

namespace sonde::engines::local {
namespace {

using namespace windows;

struct Reports {
    /// The last one has led to `newest`. One without a path is of an unloading.
    std::deque<trace::MappedFile> unread;
    /// The version that each has come to.
    std::map<const LoaderLog*, uint64_t> readers;
};

/// Guards `reports`, and the changes of `newest`.
constinit Mutex mutex;
constinit Reports* reports = nullptr;
constinit std::atomic<uint64_t> newest = 1;

void CALLBACK take_report(ULONG reason, const LoaderReport* report, void* /*context*/) {
    Undisturbed undisturbed;
    Ignoring own;
    std::scoped_lock lock(mutex);
    if (reports->readers.empty()) return;
    try {
        Extent extent = Extent::of(report->module);
        trace::MappedFile file{.start = extent.start, .size = extent.size};
        if (auto image = reason == kLoaded ? trace::image_at(::GetCurrentProcess(), extent.start)
                                           : std::nullopt) {
            file = *image;
            file.path =
                plain_path(narrow({report->path->units, report->path->bytes / sizeof(wchar_t)}));
        }
        reports->unread.push_back(std::move(file));
        newest++;
    } catch (const std::exception&) {
        // Its frames will be unknown.
        return;
    }
}

void forget_what_all_have_read() {
    uint64_t oldest = newest;
    for (auto [reader, version] : reports->readers) oldest = std::min(oldest, version);
    while (reports->unread.size() > newest - oldest) reports->unread.pop_front();
}

}  // namespace

void LoaderLog::listen() {
    if (reports != nullptr) return;
    reports = new Reports;
    listen_to_loader(take_report);
}

uint64_t LoaderLog::version() noexcept { return newest; }

LoaderLog::~LoaderLog() {
    if (version_ == 0) return;
    std::scoped_lock lock(mutex);
    reports->readers.erase(this);
    forget_what_all_have_read();
}

void LoaderLog::begin() {
    {
        std::scoped_lock lock(mutex);
        reports->readers[this] = version_ = newest;
    }
    // What changes meanwhile is reported too, and replayed over the scan.
    for (const trace::MappedFile& file : trace::scan_mappings(own_pid()))
        space_.map(trace::Mapping::of(file, modules_.identify(file)));
}

void LoaderLog::drain(const std::function<void()>& read_samples) {
    uint64_t before = newest;
    read_samples();
    space_of(before);
}

const trace::AddressSpace* LoaderLog::space_of(uint64_t version) {
    while (version_ < version) {
        trace::MappedFile file;
        {
            std::scoped_lock lock(mutex);
            file = reports->unread[reports->unread.size() - (newest - version_)];
            reports->readers[this] = ++version_;
            forget_what_all_have_read();
        }
        space_.map(file.is_pe ? trace::Mapping::of(file, modules_.identify(file))
                              : trace::Mapping{file.start, file.start + file.size});
    }
    return &space_;
}

void LoaderLog::look_for_generated_code() {
    constexpr int kRestFactor = 100;
    Nanoseconds start = monotonic_now();
    if (start < next_look_) return;
    for (const trace::MappedFile& file : trace::scan_mappings(own_pid())) {
        if (!file.is_pe) space_.map(trace::Mapping::of(file, modules_.anonymous()));
    }
    next_look_ = start + kRestFactor * (monotonic_now() - start);
}

}  // namespace sonde::engines::local
