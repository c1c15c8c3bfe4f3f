#include <algorithm>
#include <bit>

#include "engines/etw/kernel_trace.hpp"
#include "os/random.hpp"

namespace sonde::engines::etw {
namespace {

using namespace windows;

constexpr const wchar_t* kName = L"Sonde";
constexpr GUID kSession{
    0x7b0f3c52, 0x91de, 0x4a6b, {0x8c, 0x25, 0x5e, 0xa1, 0x3d, 0x64, 0xf0, 0x97}};
// The kernel's events that get stacks.
constexpr CLASSIC_EVENT_ID kSample{
    {0xce1dbfb4, 0x137e, 0x4da6, {0x87, 0xb0, 0x3f, 0x59, 0xaa, 0x10, 0x2c, 0xbc}}, 46};
constexpr CLASSIC_EVENT_ID kSwitch{
    {0x3d6fa8d1, 0xfe05, 0x11d0, {0x9d, 0xda, 0x00, 0xc0, 0x4f, 0xd7, 0xba, 0x7c}}, 36};

struct Properties : EVENT_TRACE_PROPERTIES {
    static constexpr size_t kLongestName = 1024;
    std::array<wchar_t, kLongestName + 1> name{};
    std::array<wchar_t, kLongestName + 1> path{};

    Properties() : EVENT_TRACE_PROPERTIES{} {
        Wnode.BufferSize = sizeof *this;
        Wnode.Flags = WNODE_FLAG_TRACED_GUID;
        LoggerNameOffset = sizeof(EVENT_TRACE_PROPERTIES);
        LogFileNameOffset = LoggerNameOffset + sizeof name;
    }
};

/// A log is PREFIX RANDOM\EARLIER-OURS.etl. Its name has the two intervals, so that the earlier one
/// can be restored after a kill.
std::string folder_prefix() {
    return narrow(text_from(::GetSystemWindowsDirectoryW)) + R"(\Temp\sonde-)";
}

std::string ended_log(const std::string& path) { return path + ".ended"; }

void remove_log(const std::string& path) {
    remove_file(ended_log(path));
    remove_file(path);
    ::RemoveDirectoryW(wide(folder_name(path)).c_str());
}

/// 0 if it is not known.
ULONG system_interval() {
    TRACE_PROFILE_INTERVAL timer{};
    ULONG size = 0;
    return api().query != nullptr && api().query(0, TraceSampledProfileIntervalInfo, &timer,
                                                 sizeof timer, &size) == ERROR_SUCCESS
               ? timer.Interval
               : 0;
}

ULONG set_system_interval(ULONG interval) {
    TRACE_PROFILE_INTERVAL timer{0, interval};
    return api().set(0, TraceSampledProfileIntervalInfo, &timer, sizeof timer);
}

/// Not if another tool has set one of its own since.
void restore_interval(uint64_t earlier, uint64_t ours) {
    if (earlier != 0 && earlier != ours && system_interval() == ours)
        set_system_interval(static_cast<ULONG>(earlier));
}

/// False if it was not running.
Result<bool> stop_session() {
    Properties properties;
    properties.Wnode.Guid = kSession;
    ULONG code = api().control(0, kName, &properties, EVENT_TRACE_CONTROL_STOP);
    if (code == ERROR_WMI_INSTANCE_NOT_FOUND) return false;
    if (code == ERROR_SUCCESS || code == ERROR_MORE_DATA) return true;
    return error("cannot stop the kernel's trace", code);
}

}  // namespace

KernelTrace::~KernelTrace() {
    std::ignore = stop();
    if (session_ == 0 && !path_.empty()) remove_log(path_);
}

Result<> KernelTrace::remove_stale() {
    Properties found;
    if (api().control(0, kName, &found, EVENT_TRACE_CONTROL_QUERY) != ERROR_SUCCESS ||
        found.LogFileMode == 0)
        return {};
    std::string path = plain_path(narrow(found.path.data()));
    if (found.Wnode.Guid != kSession)
        return fail("another tool has a trace named Sonde, which is left alone");
    SONDE_TRY(stop_session());
    std::string prefix = folder_prefix();
    if (!to_upper(path).starts_with(to_upper(prefix)) || path.find("..") != std::string::npos ||
        path.find_first_of(kSeparators, prefix.size()) != path.find_last_of(kSeparators))
        return {};
    std::string_view name = base_name(path);
    uint64_t earlier = parse_number(take_until(name, '-')).value_or(0);
    restore_interval(earlier, parse_number(take_until(name, '.')).value_or(0));
    remove_log(path);
    return {};
}

Result<> KernelTrace::begin_session(bool has_switches) {
    constexpr ULONG kPerformanceCounter = 1;
    // Each CPU writes a whole one every second.
    constexpr ULONG kBufferKiB = 64;
    Properties properties;
    properties.Wnode.Guid = kSession;
    properties.Wnode.ClientContext = kPerformanceCounter;
    properties.BufferSize = kBufferKiB;
    properties.MinimumBuffers =
        std::max<ULONG>(256, 16 * ::GetActiveProcessorCount(ALL_PROCESSOR_GROUPS));
    properties.MaximumBuffers = 4 * properties.MinimumBuffers;
    properties.LogFileMode = EVENT_TRACE_SYSTEM_LOGGER_MODE | EVENT_TRACE_FILE_MODE_SEQUENTIAL;
    // Nothing else would end a trace whose helper was killed.
    ULARGE_INTEGER free_space{};
    ::GetDiskFreeSpaceExW(wide(folder_name(path_)).c_str(), &free_space, nullptr, nullptr);
    properties.MaximumFileSize =
        static_cast<ULONG>(std::clamp<uint64_t>(free_space.QuadPart / 4, kMiB, kMaxLog) / kMiB);
    properties.FlushTimer = 1;
    properties.EnableFlags = EVENT_TRACE_FLAG_PROCESS | EVENT_TRACE_FLAG_THREAD |
                             EVENT_TRACE_FLAG_IMAGE_LOAD | EVENT_TRACE_FLAG_PROFILE |
                             (has_switches ? EVENT_TRACE_FLAG_CSWITCH : 0);
    wide(path_).copy(properties.path.data(), Properties::kLongestName);
    TRACEHANDLE session = 0;
    ULONG code = api().start(&session, kName, &properties);
    if (code == ERROR_NO_SYSTEM_RESOURCES)
        return fail("Windows allows no more traces of the kernel. logman query -ets lists them");
    if (code != ERROR_SUCCESS) return error("cannot start the kernel's trace", code);
    session_ = session;
    if (!file_size(path_)) return fail("ETW reports success but writes no log, as under Wine");
    return {};
}

Result<> KernelTrace::configure(const Request& request) const {
    std::array stacks{kSample, kSwitch};
    ULONG code = api().set(session_, TraceStackTracingInfo, stacks.data(),
                           (request.has_switches != 0 ? 2 : 1) * sizeof stacks[0]);
    if (code != ERROR_SUCCESS) return error("cannot get stacks from the kernel", code);
    if (interval_ != earlier_interval_) code = set_system_interval(interval_);
    if (code != ERROR_SUCCESS) return error("cannot set the sampling interval", code);
    for (const Provider& provider : std::span(request.providers).first(request.provider_count)) {
        auto id = std::bit_cast<GUID>(provider.id);
        code = api().enable(session_, &id, EVENT_CONTROL_CODE_ENABLE_PROVIDER,
                            static_cast<UCHAR>(provider.level), provider.keywords, 0, 0, nullptr);
        if (code != ERROR_SUCCESS) return error("cannot enable a provider", code);
    }
    return {};
}

Result<> KernelTrace::start(const Request& request) {
    if (claim_ || request.interval < kShortestInterval || request.interval > kSecond ||
        request.provider_count > kMaxProviders)
        return fail("the request is invalid");
    if (api().start == nullptr || api().control == nullptr || api().enable == nullptr ||
        api().set == nullptr)
        return fail("this system has no ETW");
    SONDE_ASSIGN(Permission permission, Permission::create(Permission::For::kAdministrators));
    ::SetLastError(ERROR_SUCCESS);
    claim_ = own(::CreateMutexW(nullptr, FALSE, LR"(Global\SondeKernelTrace)"));
    if (::GetLastError() == ERROR_ALREADY_EXISTS || !claim_)
        return fail("another Sonde is tracing the kernel");
    // Without it, the start fails and says so.
    enable_privilege(L"SeSystemProfilePrivilege");
    SONDE_TRY(remove_stale());

    SONDE_ASSIGN(std::string random, random_name(kSecretBytes));
    std::string folder = folder_prefix() + random;
    if (::CreateDirectoryW(wide(folder).c_str(), permission.attributes()) == 0)
        return failed("create", folder);
    earlier_interval_ = system_interval();
    interval_ = static_cast<ULONG>(request.interval / kIntervalUnit);
    path_ = join_path(folder, format("{}-{}.etl", earlier_interval_, interval_));
    request_ = request;
    SONDE_TRY(begin_session(request.has_switches != 0));
    return configure(request);
}

Result<> KernelTrace::turn() {
    if (path_.empty()) return fail("the request is invalid");
    remove_file(ended_log(path_));
    // One that has stopped by itself is started again too.
    if (Result<> stopped = stop(); !stopped && session_ != 0) return stopped;
    if (file_size(path_)) SONDE_TRY(rename_file(path_, ended_log(path_)));
    SONDE_TRY(begin_session(request_.has_switches != 0));
    return configure(request_);
}

Result<> KernelTrace::stop() {
    if (session_ == 0) return {};
    // By its name, since Windows gives the handle of one that has ended to another.
    Result<bool> was_running = stop_session();
    restore_interval(earlier_interval_, interval_);
    if (!was_running) return was_running.error();
    session_ = 0;
    return *was_running
               ? Result<>()
               : fail("the trace has reached its limit of size, or another tool has stopped it");
}

Result<Buffer> KernelTrace::read(uint64_t offset, bool has_ended) const {
    SONDE_ASSIGN(File log, File::open(has_ended ? ended_log(path_) : path_));
    SONDE_ASSIGN(FileStatus status, log.status());
    FileRange rest(log, offset, status.size);
    return read_up_to(rest, kMaxReply);
}

}  // namespace sonde::engines::etw
