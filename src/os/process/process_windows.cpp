#include "os/process/process_windows.hpp"

#include <bit>

namespace sonde::windows {

std::string command_line(std::span<const std::string> words) {
    std::string line;
    for (const std::string& word : words) {
        if (!line.empty()) line += ' ';
        if (!word.empty() && word.find_first_of(" \t\n\v\"") == std::string::npos) {
            line += word;
            continue;
        }
        // Backslashes are special only before a quote.
        line += '"';
        size_t backslashes = 0;
        for (char letter : word) {
            if (letter == '"') line.append(backslashes + 1, '\\');
            backslashes = letter == '\\' ? backslashes + 1 : 0;
            line += letter;
        }
        line.append(backslashes, '\\') += '"';
    }
    return line;
}

Result<Child> start_apart(const std::string& program, const std::string& line) {
    STARTUPINFOW startup{sizeof startup};
    PROCESS_INFORMATION made{};
    // A job may kill all of its processes at once, and need not let any leave.
    for (DWORD leaving : {CREATE_BREAKAWAY_FROM_JOB, 0}) {
        if (::CreateProcessW(wide(program).c_str(), wide(line).data(), nullptr, nullptr, FALSE,
                             DETACHED_PROCESS | CREATE_NEW_PROCESS_GROUP | leaving, nullptr,
                             nullptr, &startup, &made) != 0)
            return Child{made.dwProcessId, own(made.hProcess), own(made.hThread)};
    }
    return failed("start", program);
}

Result<> load_into(HANDLE process, HANDLE thread, const std::string& library) {
    if (BOOL is_narrow = FALSE; ::IsWow64Process(process, &is_narrow) != 0 && is_narrow != 0)
        return fail("it is a 32-bit program");
    std::wstring path = library.size() < MAX_PATH ? wide(library) : long_path(library);
    size_t size = (path.size() + 1) * sizeof(wchar_t);
    void* copy = ::VirtualAllocEx(process, nullptr, size, MEM_COMMIT | MEM_RESERVE, PAGE_READWRITE);
    // kernel32.dll has one address in all processes.
    auto* load = system_function<void CALLBACK(ULONG_PTR)>(L"kernel32.dll", "LoadLibraryW");
    if (copy == nullptr || ::WriteProcessMemory(process, copy, path.c_str(), size, nullptr) == 0 ||
        ::QueueUserAPC(load, thread, reinterpret_cast<ULONG_PTR>(copy)) == 0)
        return failed("have it load", library);
    return {};
}

Job::Job() : handle_(own(::CreateJobObjectW(nullptr, nullptr))) {
    // A program that asks to leave would otherwise fail to start its child.
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_BREAKAWAY_OK;
    ::SetInformationJobObject(native(handle_), JobObjectExtendedLimitInformation, &limits,
                              sizeof limits);
}

Result<> Job::add(HANDLE process) const {
    if (::AssignProcessToJobObject(native(handle_), process) == 0)
        return failed("follow", "its children");
    return {};
}

std::vector<uint32_t> Job::pids() const {
    for (std::vector<ULONG_PTR> buffer(64);; buffer.resize(4 * buffer.size())) {
        auto* list = reinterpret_cast<JOBOBJECT_BASIC_PROCESS_ID_LIST*>(buffer.data());
        if (::QueryInformationJobObject(native(handle_), JobObjectBasicProcessIdList, list,
                                        static_cast<DWORD>(std::span(buffer).size_bytes()),
                                        nullptr) != 0)
            return {&buffer[1], &buffer[1] + list->NumberOfProcessIdsInList};
        if (::GetLastError() != ERROR_MORE_DATA) return {};
    }
}

std::pair<Nanoseconds, Nanoseconds> Job::cpu_times() const {
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION totals{};
    ::QueryInformationJobObject(native(handle_), JobObjectBasicAccountingInformation, &totals,
                                sizeof totals, nullptr);
    return {duration_of(std::bit_cast<FILETIME>(totals.TotalUserTime.QuadPart)),
            duration_of(std::bit_cast<FILETIME>(totals.TotalKernelTime.QuadPart))};
}

}  // namespace sonde::windows
