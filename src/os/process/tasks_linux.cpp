#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <ctime>

#include "base/hash_map.hpp"
#include "os/files/file.hpp"
#include "os/files/paths.hpp"
#include "os/process/tasks.hpp"

namespace sonde::os {
namespace {

uint32_t take_id(std::string_view& text) {
    return static_cast<uint32_t>(parse_number(take_word(text)).value_or(0));
}

std::vector<uint32_t> ids_in(const std::string& folder) {
    std::vector<uint32_t> ids;
    auto names = list_folder(folder);
    for (const std::string& name : names ? *names : std::vector<std::string>()) {
        if (auto id = parse_number(name)) ids.push_back(static_cast<uint32_t>(*id));
    }
    std::ranges::sort(ids);
    return ids;
}

TaskStatus::State state_named(char letter) {
    using enum TaskStatus::State;
    if (letter == 'R') return kRunning;
    if (letter == 'D') return kUninterruptible;
    if (letter == 'T' || letter == 't') return kStopped;
    return letter == 'Z' || letter == 'X' ? kDead : kWaiting;
}

}  // namespace

std::optional<TaskStatus> parse_task_status(std::string_view text) {
    constexpr uint64_t kKernelThreadFlag = 0x200000;
    // The name may hold anything.
    size_t open = text.find('(');
    size_t close = text.rfind(')');
    if (close == std::string_view::npos || open > close) return std::nullopt;
    std::string_view rest = text.substr(close + 1);
    std::string_view state = take_word(rest);
    if (state.empty()) return std::nullopt;
    // Numbered as in proc_pid_stat(5). Negative ones read as all ones.
    std::array<uint64_t, 40> field{};
    for (size_t i = 4; i < field.size(); i++)
        field[i] = parse_number(take_word(rest)).value_or(UINT64_MAX);
    auto time = [&, tick = kSecond / ::sysconf(_SC_CLK_TCK)](size_t i) {
        return field[i] > UINT64_MAX >> 24 ? 0 : static_cast<Nanoseconds>(field[i]) * tick;
    };
    bool has_image = field[26] > 1 && field[28] != 0;
    return TaskStatus{.name = std::string(text.substr(open + 1, close - open - 1)),
                      .state = state_named(state[0]),
                      .parent = static_cast<uint32_t>(field[4]),
                      .is_kernel_thread = (field[9] & kKernelThreadFlag) != 0,
                      .is_helper = field[38] == 0,
                      .user = time(14),
                      .kernel = time(15),
                      .children_user = time(16),
                      .children_kernel = time(17),
                      .born = time(22),
                      .mapped_size = field[23],
                      .image = has_image ? hash_of(field[26], field[27], field[28]) | 1 : 0,
                      .cpu = field[39] < UINT32_MAX ? static_cast<uint32_t>(field[39]) : 0,
                      .blocked_signals = static_cast<uint32_t>(field[32])};
}

std::optional<TaskStatus> process_status(uint32_t pid) {
    auto text = read_system_file(format("/proc/{}/stat", pid));
    return text ? parse_task_status(*text) : std::nullopt;
}

bool is_gone(uint32_t pid) {
    return pid != static_cast<uint32_t>(::getpid()) &&
           ::sched_getscheduler(static_cast<pid_t>(pid)) < 0 && errno == ESRCH;
}

std::optional<TaskOwner> owner_of(uint32_t tid) {
    auto text = read_system_file(format("/proc/{}/status", tid));
    if (!text) return std::nullopt;
    TaskOwner owner{.inner_tid = tid};
    for (std::string_view rest = *text; !rest.empty();) {
        std::string_view line = take_until(rest, '\n');
        std::string_view key = take_word(line);
        if (key == "Tgid:") owner.inner_pid = owner.pid = take_id(line);
        if (key == "PPid:") owner.parent = take_id(line);
        if (key == "TracerPid:") owner.tracer = take_id(line);
        if (key == "Uid:") {
            owner.real_user = take_id(line);
            owner.user = take_id(line);
        }
        if (key != "NStgid:" && key != "NSpid:") continue;
        while (uint32_t id = take_id(line))
            (key == "NSpid:" ? owner.inner_tid : owner.inner_pid) = id;
        if (key == "NSpid:") break;
    }
    return owner.pid != 0 ? std::optional(owner) : std::nullopt;
}

std::vector<uint32_t> all_processes() { return ids_in("/proc"); }
std::vector<uint32_t> threads_of(uint32_t pid) { return ids_in(format("/proc/{}/task", pid)); }

std::vector<uint32_t> children_of(uint32_t pid) {
    std::vector<uint32_t> children;
    for (uint32_t tid : threads_of(pid)) {
        auto text = read_system_file(format("/proc/{}/task/{}/children", pid, tid));
        std::string_view rest = text ? std::string_view(*text) : "";
        while (uint32_t child = take_id(rest)) children.push_back(child);
    }
    std::ranges::sort(children);
    return children;
}

std::vector<std::string> arguments_of(uint32_t pid) {
    std::vector<std::string> words;
    auto text = read_system_file(format("/proc/{}/cmdline", pid));
    for (std::string_view rest = text ? std::string_view(*text) : ""; !rest.empty();)
        words.emplace_back(take_until(rest, '\0'));
    return words;
}

std::optional<Nanoseconds> process_cpu_clock(uint32_t pid) {
    constexpr uint32_t kSchedulerTime = 2;
    timespec time{};
    if (::clock_gettime(static_cast<clockid_t>(~pid << 3 | kSchedulerTime), &time) != 0)
        return std::nullopt;
    return time.tv_sec * kSecond + time.tv_nsec;
}

bool has_unshared_pids() {
    constexpr const char* kOwnNamespace = "/proc/self/ns/pid";
    return file_size(kOwnNamespace) &&
           !is_same_file(kOwnNamespace, "/proc/self/ns/pid_for_children");
}

}  // namespace sonde::os
