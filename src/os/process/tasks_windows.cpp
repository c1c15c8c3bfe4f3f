#include <algorithm>

#include "os/process/tasks.hpp"
#include "os/process/win32.hpp"

// They need windows.h first.
#include <shellapi.h>
#include <tlhelp32.h>
#include <winternl.h>

namespace sonde::os {

using namespace windows;

bool read_memory(HANDLE process, Address start, std::span<uint8_t> buffer) noexcept {
    return ::ReadProcessMemory(process, pointer_to(start), buffer.data(), buffer.size(), nullptr) !=
           0;
}

std::string name_of_process(HANDLE process) {
    return std::string(base_name(narrow(text_from([&](wchar_t* buffer, DWORD size) {
        if (::QueryFullProcessImageNameW(process, 0, buffer, &size) != 0) return size;
        return ::GetLastError() == ERROR_INSUFFICIENT_BUFFER ? std::max<DWORD>(size, 32 * kKiB) : 0;
    }))));
}

std::string name_of_thread(HANDLE thread) {
    static auto* describe = system_function<HRESULT WINAPI(HANDLE, wchar_t**)>(
        L"kernelbase.dll", "GetThreadDescription");
    wchar_t* text = nullptr;
    if (describe == nullptr || describe(thread, &text) < 0) return {};
    return narrow(std::unique_ptr<wchar_t, decltype(&::LocalFree)>(text, ::LocalFree).get());
}

Handle next_thread(HANDLE process, HANDLE previous, DWORD access) {
    // It is undocumented, but Toolhelp lists the whole system each time, which takes milliseconds.
    static auto* next = system_function<LONG NTAPI(HANDLE, HANDLE, DWORD, ULONG, ULONG, HANDLE*)>(
        L"ntdll.dll", "NtGetNextThread");
    HANDLE thread = nullptr;
    return next != nullptr && next(process, previous, access, 0, 0, &thread) >= 0 ? own(thread)
                                                                                  : Handle();
}

std::vector<ListedProcess> list_processes() {
    Handle snapshot = own(::CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0));
    std::vector<ListedProcess> processes;
    PROCESSENTRY32W entry{sizeof entry};
    for (BOOL has = ::Process32FirstW(native(snapshot), &entry); has != 0;
         has = ::Process32NextW(native(snapshot), &entry))
        processes.push_back(
            {entry.th32ProcessID, entry.th32ParentProcessID, narrow(entry.szExeFile)});
    std::ranges::sort(processes, {}, &ListedProcess::pid);
    return processes;
}

std::optional<TaskStatus> process_status(uint32_t pid) {
    // Windows ignores the two lowest bits.
    if (pid % 4 != 0) return std::nullopt;
    Handle process =
        own(::OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION | SYNCHRONIZE, FALSE, pid));
    TaskStatus status{.state = TaskStatus::State::kRunning, .mapped_size = 1};
    if (!process) {
        if (::GetLastError() != ERROR_ACCESS_DENIED) return std::nullopt;
        std::vector<ListedProcess> all = list_processes();
        auto found = std::ranges::find(all, pid, &ListedProcess::pid);
        if (found == all.end()) return std::nullopt;
        status.name = found->name;
        return status;
    }
    std::array<FILETIME, 4> times{};
    ::GetProcessTimes(native(process), times.data(), &times[1], &times[2], &times[3]);
    status.name = name_of_process(native(process));
    status.born = since_1970(times[0]);
    status.kernel = duration_of(times[2]);
    status.user = duration_of(times[3]);
    if (has_ended(native(process))) {
        status.state = TaskStatus::State::kDead;
        status.mapped_size = 0;
    }
    return status;
}

std::vector<uint32_t> threads_of(uint32_t pid) {
    Handle process = own(::OpenProcess(PROCESS_QUERY_INFORMATION, FALSE, pid));
    std::vector<uint32_t> tids;
    for (Handle thread; (thread = next_thread(native(process), native(thread),
                                              THREAD_QUERY_LIMITED_INFORMATION | SYNCHRONIZE));) {
        if (!has_ended(native(thread))) tids.push_back(::GetThreadId(native(thread)));
    }
    std::ranges::sort(tids);
    return tids;
}

std::vector<uint32_t> children_of(uint32_t pid) {
    auto parent = process_status(pid);
    std::vector<uint32_t> children;
    for (const ListedProcess& listed : list_processes()) {
        auto child = parent && listed.parent == pid ? process_status(listed.pid) : std::nullopt;
        // An older one is the child of an earlier holder of that id.
        if (child && child->born >= parent->born && listed.pid != pid)
            children.push_back(listed.pid);
    }
    return children;
}

std::vector<std::string> arguments_of(uint32_t pid) {
    Handle process = own(::OpenProcess(PROCESS_QUERY_INFORMATION | PROCESS_VM_READ, FALSE, pid));
    auto read = [&]<class Plain>(const void* from, std::span<Plain> into) {
        return read_memory(native(process), address_of(from),
                           {reinterpret_cast<uint8_t*>(into.data()), into.size_bytes()});
    };
    auto* query = SONDE_SYSTEM_FUNCTION(L"ntdll.dll", NtQueryInformationProcess);
    auto* split = SONDE_SYSTEM_FUNCTION(L"shell32.dll", CommandLineToArgvW);
    PROCESS_BASIC_INFORMATION basics{};
    std::array<PEB, 1> block{};
    std::array<RTL_USER_PROCESS_PARAMETERS, 1> parameters{};
    if (query == nullptr || split == nullptr ||
        query(native(process), ProcessBasicInformation, &basics, sizeof basics, nullptr) < 0 ||
        !read(basics.PebBaseAddress, std::span<PEB>(block)) ||
        !read(block[0].ProcessParameters, std::span<RTL_USER_PROCESS_PARAMETERS>(parameters)))
        return {};
    std::wstring line(parameters[0].CommandLine.Length / sizeof(wchar_t), 0);
    if (line.empty() || !read(parameters[0].CommandLine.Buffer, std::span(line))) return {};
    int count = 0;
    std::unique_ptr<wchar_t*, decltype(&::LocalFree)> words(split(line.c_str(), &count),
                                                            ::LocalFree);
    std::vector<std::string> arguments;
    for (const wchar_t* word : std::span(words.get(), count)) arguments.push_back(narrow(word));
    return arguments;
}

}  // namespace sonde::os
