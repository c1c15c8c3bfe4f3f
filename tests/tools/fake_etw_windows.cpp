// Stands in for ETW and for elevation in a copy of sonde.exe. It refuses what Microsoft's
// documentation forbids, and keeps the system's state in files of the folder FAKE_ETW:
//   interval   the sampling interval      session   a running trace's GUID, then its log's path
//   calls      a line for each call       refuse    if it exists, elevation is refused
//   fail       the name of a call that is to fail
// While a trace runs, every thread of every process is sampled, and those of split.exe in heavy().
#include <bit>
#include <map>
#include <set>
#include <thread>

#include "../unit/etl_writer.hpp"
#include "engines/etw/api.hpp"
#include "object/pe/pe.hpp"
#include "object/symbol_table.hpp"
#include "os/clock.hpp"
#include "os/environment.hpp"
#include "os/files/replacement.hpp"
#include "os/process/tasks.hpp"
#include "os/process/win32.hpp"
#include "tracking/module.hpp"

// It needs windows.h first.
#include <psapi.h>

namespace sonde::engines::etw {
namespace {

using namespace windows;

constexpr TRACEHANDLE kHandle = 42;

std::string state_path(std::string_view name) {
    return join_path(environment_variable("FAKE_ETW"), name);
}

std::string load(std::string_view name) {
    auto text = read_system_file(state_path(name));
    return text ? *text : "";
}

void store(std::string_view name, std::string_view text) {
    std::ignore = replace_file(state_path(name), Durability::kCache,
                               [&](Output& file) { return file.write(as_bytes(text)); });
}

/// Returns whether it is to fail.
bool note_call(std::string_view name, std::string_view details = "") {
    store("calls", format("{}{} {}\n", load("calls"), name, details));
    return load("fail") == name;
}

std::string text_of(const GUID& id) {
    return object::debug_id_of(std::bit_cast<std::array<uint8_t, 16>>(id), 0).substr(0, 32);
}

wchar_t* text_at(EVENT_TRACE_PROPERTIES* properties, ULONG offset) {
    return static_cast<wchar_t*>(pointer_to(address_of(properties) + offset));
}

bool has_space(const EVENT_TRACE_PROPERTIES& properties) {
    constexpr ULONG kName = 1024 * sizeof(wchar_t);
    return properties.LoggerNameOffset >= sizeof properties &&
           properties.LogFileNameOffset >= properties.LoggerNameOffset + kName &&
           properties.Wnode.BufferSize >= properties.LogFileNameOffset + kName;
}

/// Not by a scan of the mappings. Wine has the process itself answer that, and waits for ever if it
/// is killed before it has started.
std::optional<tracking::MappedFile> program_of(uint32_t pid) {
    Handle handle =
        windows::own(::OpenProcess(PROCESS_QUERY_INFORMATION | PROCESS_VM_READ, FALSE, pid));
    HANDLE process = windows::native(handle);
    HMODULE module = nullptr;
    DWORD unused = 0;
    MODULEINFO image{};
    std::array<wchar_t, MAX_PATH> path{};
    if (!handle || ::EnumProcessModules(process, &module, sizeof(HMODULE), &unused) == 0 ||
        ::GetModuleInformation(process, module, &image, sizeof image) == 0 ||
        ::GetModuleFileNameExW(process, module, path.data(), MAX_PATH) == 0)
        return std::nullopt;
    return tracking::MappedFile{.start = reinterpret_cast<Address>(image.lpBaseOfDll),
                                .size = image.SizeOfImage,
                                .path = windows::narrow(path.data())};
}

class Kernel {
public:
    Kernel(File log, bool has_switches) : log_(std::move(log)), has_switches_(has_switches) {
        poll(3);
        thread_ = std::jthread([this](const std::stop_token& stop) {
            for (; !stop.stop_requested(); ::Sleep(10)) poll(1);
            poll(1);
        });
    }

private:
    void add_process(uint64_t time, uint8_t step, const os::ListedProcess& process) {
        // The kernel logs it as it is created, which was after the previous poll began.
        if (processes_.insert(process.pid).second)
            writer_.process(step == 1 ? previous_poll_ : time, step, process.pid, process.name,
                            process.parent);
        if (code_.contains(process.pid) || !process.name.starts_with("split")) return;
        std::optional<tracking::MappedFile> file = program_of(process.pid);
        auto source = file ? object::Source::open(file->path) : Error{};
        auto image = source ? object::Pe::parse(*source) : std::nullopt;
        if (!image) return;
        auto link_time =
            static_cast<uint32_t>(*parse_number(image->ids().code_id.substr(0, 8), 16));
        writer_.image(time, step, process.pid, file->start, R"(\??\)" + file->path, file->size,
                      link_time);
        object::SymbolTable table;
        image->add_symbols(table);
        for (const object::Symbol& function : table.symbols()) {
            if (function.name == "heavy")
                code_[process.pid] = file->start + raw(function.range.start);
        }
    }

    void poll(uint8_t step) {
        // The writer's clock reads a second at its time 0.
        uint64_t time = (monotonic_now() - kSecond) / kMillisecond;
        for (const os::ListedProcess& process : os::list_processes()) {
            // Wine lists one that is still starting.
            if (process.name.empty()) continue;
            add_process(time, step, process);
            for (uint32_t tid : os::threads_of(process.pid)) {
                if (threads_.insert({process.pid, tid}).second)
                    writer_.thread(time, step, process.pid, tid);
                if (has_switches_) writer_.change_cpu(time, 0, tid);
                writer_.sample(time, tid, code_.contains(process.pid) ? code_[process.pid] : 1);
                if (has_switches_) writer_.change_cpu(time + 1, tid, 0);
            }
        }
        std::ignore = log_.write(writer_.take_buffer());
        previous_poll_ = time;
    }

    File log_;
    bool has_switches_;
    test::EtlWriter writer_;
    uint64_t previous_poll_ = 0;
    std::set<uint32_t> processes_;
    std::set<std::pair<uint32_t, uint32_t>> threads_;
    std::map<uint32_t, Address> code_;
    std::jthread thread_;
};
std::optional<Kernel> kernel;

ULONG WINAPI start(TRACEHANDLE* handle, const wchar_t* name, EVENT_TRACE_PROPERTIES* properties) {
    if (note_call("start", format("{} {:#x}", narrow(name), properties->EnableFlags)))
        return ERROR_NO_SYSTEM_RESOURCES;
    if (!has_space(*properties)) return ERROR_BAD_LENGTH;
    if (properties->Wnode.Flags != WNODE_FLAG_TRACED_GUID || properties->Wnode.ClientContext != 1 ||
        text_of(properties->Wnode.Guid) == "9E814AAD320411D29A82006008A86939" ||
        (properties->LogFileMode & EVENT_TRACE_SYSTEM_LOGGER_MODE) == 0 ||
        properties->MaximumFileSize == 0 || properties->BufferSize > 1024 ||
        properties->MaximumBuffers < properties->MinimumBuffers)
        return ERROR_INVALID_PARAMETER;
    if (!load("session").empty()) return ERROR_ALREADY_EXISTS;
    std::string path = narrow(text_at(properties, properties->LogFileNameOffset));
    auto log = File::create(path, File::Access::kUsual);
    if (!log) return ERROR_PATH_NOT_FOUND;
    store("session", text_of(properties->Wnode.Guid) + path);
    kernel.emplace(*std::move(log), (properties->EnableFlags & EVENT_TRACE_FLAG_CSWITCH) != 0);
    *handle = kHandle;
    return ERROR_SUCCESS;
}

ULONG WINAPI control(TRACEHANDLE handle, const wchar_t* name, EVENT_TRACE_PROPERTIES* properties,
                     ULONG code) {
    if (!has_space(*properties)) return ERROR_BAD_LENGTH;
    if (name == nullptr && handle != kHandle) return ERROR_INVALID_PARAMETER;
    std::string session = load("session");
    if (session.empty()) return ERROR_WMI_INSTANCE_NOT_FOUND;
    Buffer id = from_hex(session.substr(0, 32));
    for (auto [from, until] : {std::pair{0, 4}, {4, 6}, {6, 8}})
        std::reverse(id.begin() + from, id.begin() + until);
    std::memcpy(&properties->Wnode.Guid, id.data(), id.size());
    properties->LogFileMode = EVENT_TRACE_SYSTEM_LOGGER_MODE;
    std::wcscpy(text_at(properties, properties->LogFileNameOffset),
                wide(session.substr(32)).c_str());
    if (code == EVENT_TRACE_CONTROL_QUERY) return ERROR_SUCCESS;
    if (code != EVENT_TRACE_CONTROL_STOP) return ERROR_INVALID_PARAMETER;
    note_call("stop");
    kernel.reset();
    remove_file(state_path("session"));
    return ERROR_SUCCESS;
}

ULONG WINAPI enable(TRACEHANDLE handle, const GUID* provider, ULONG code, UCHAR level,
                    ULONGLONG any, ULONGLONG all, ULONG /*timeout*/,
                    ENABLE_TRACE_PARAMETERS* /*parameters*/) {
    if (note_call("enable", format("{} {:#x} {}", text_of(*provider), any, level)))
        return ERROR_ACCESS_DENIED;
    return handle == kHandle && code == EVENT_CONTROL_CODE_ENABLE_PROVIDER && all == 0
               ? ERROR_SUCCESS
               : ERROR_INVALID_PARAMETER;
}

ULONG WINAPI set(TRACEHANDLE handle, TRACE_INFO_CLASS kind, void* facts, ULONG size) {
    if (kind == TraceStackTracingInfo && handle == kHandle &&
        size % sizeof(CLASSIC_EVENT_ID) == 0) {
        for (const CLASSIC_EVENT_ID& event :
             std::span(static_cast<CLASSIC_EVENT_ID*>(facts), size / sizeof(CLASSIC_EVENT_ID)))
            note_call("stacks", format("{} {}", text_of(event.EventGuid), event.Type));
        return ERROR_SUCCESS;
    }
    auto* timer = static_cast<TRACE_PROFILE_INTERVAL*>(facts);
    if (kind != TraceSampledProfileIntervalInfo || handle != 0 || size != sizeof *timer ||
        timer->Source != 0)
        return ERROR_INVALID_PARAMETER;
    note_call("interval", std::to_string(timer->Interval));
    store("interval", std::to_string(timer->Interval));
    return ERROR_SUCCESS;
}

ULONG WINAPI query(TRACEHANDLE handle, TRACE_INFO_CLASS kind, void* facts, ULONG size,
                   ULONG* /*written*/) {
    auto* timer = static_cast<TRACE_PROFILE_INTERVAL*>(facts);
    if (kind != TraceSampledProfileIntervalInfo || handle != 0 || size != sizeof *timer)
        return ERROR_INVALID_PARAMETER;
    timer->Interval = static_cast<ULONG>(parse_number(load("interval")).value_or(0));
    return ERROR_SUCCESS;
}

BOOL execute(SHELLEXECUTEINFOW* request) {
    std::string program = narrow(request->lpFile);
    std::string line = format("\"{}\" {}", program, narrow(request->lpParameters));
    auto child = file_size(state_path("refuse")) ? Error{} : start_apart(program, line);
    store("elevated", format("{} {} {}", child ? child->pid : 0, narrow(request->lpVerb), line));
    if (child) request->hProcess = ::OpenProcess(PROCESS_ALL_ACCESS, FALSE, child->pid);
    ::SetLastError(ERROR_CANCELLED);
    return child ? TRUE : FALSE;
}

}  // namespace

const Api& api() {
    static const Api kFake{start, control, enable, set, query, [] { return false; }, execute};
    return kFake;
}

}  // namespace sonde::engines::etw
