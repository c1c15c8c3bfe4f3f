// Interposes the functions that run programs, to pass the stub on to those programs.

#include <cerrno>

#include "in_process/signals/exec_variants.hpp"
#include "lib/stub/admission.hpp"
#include "lib/stub/channel.hpp"
#include "lib/stub/environment.hpp"
#include "lib/stub/life.hpp"
#include "lib/stub/next.hpp"

namespace sonde::stub {
namespace {

/// The limit for the new environment, which is built on the caller's stack since a child of vfork
/// can neither allocate nor map. A program whose environment or command needs more gets no stub.
constexpr size_t kMostStackBytes = 32 * kKiB;

/// Calls `run` with `variables` and the stub's own. It returns an error number.
template <class Run>
int with_stub(const std::optional<Invitation>& invitation, char* const* variables, Run run) {
    size_t count = 0;
    while (invitation && variables != nullptr && variables[count] != nullptr) count++;
    char* own_preload = invitation ? find_variable(variables, kPreloadVariable) : nullptr;
    size_t text_size = size_of_variables(own_preload);
    size_t array_size = (count + 3) * sizeof(char*);
    if (!invitation || text_size + array_size > kMostStackBytes) return run(variables, false);
    auto** longer = static_cast<char**>(alloca(array_size));
    StubVariables added =
        write_variables(*invitation, own_preload, static_cast<char*>(alloca(text_size)));
    std::replace_copy(variables, variables + count, longer, own_preload, added.preload);
    longer[count] = own_preload != nullptr ? added.saved : added.preload;
    longer[count + 1] = added.invitation;
    longer[count + 2] = nullptr;
    int error = run(longer, true);
    // Retry without the stub: programs such as xargs use nearly all the space that exec allows for
    // arguments.
    return error == E2BIG ? run(variables, false) : error;
}

/// `start` runs a program in a new process, and returns an error number.
template <class Start>
int spawn(bool has_stub, Start start) {
    if (has_stub) send(WillSpawnRecord{});
    int error = start();
    if (has_stub && error != 0) send(WillSpawnRecord{.has_failed = 1});
    return error;
}

template <class Exec>
int replace_program(Target target, char* const* variables, Exec exec) {
    Admission admission = admit(target, variables);
    if (!admission.may_exist) return exec(variables);
    errno = with_stub(admission.invitation, variables, [&](char* const* passed, bool has_stub) {
        if (!is_own_process())
            return spawn(has_stub, [&] {
                exec(passed);
                return errno;
            });
        report_leaving(has_stub ? LeaveRecord::kExecWithStub : LeaveRecord::kExecWithoutStub);
        exec(passed);
        send(ExecFailedRecord{});
        return errno;
    });
    return -1;
}

void add_quoted(Text& line, std::string_view word) noexcept {
    line.add(" '");
    for (char letter : word) line.add(letter == '\'' ? "'\\''" : std::string_view(&letter, 1));
    line.add("'");
}

/// system and popen start their shell from inside libc with `environ`, which cannot be changed
/// while other threads read it. So that shell is told to export the variables and exec a second
/// shell.
template <class Run>
auto in_shell_with_stub(const char* command, Run run) {
    constexpr size_t kLongestQuote = 4;
    constexpr size_t kOtherWords = 64;
    auto invitation = command != nullptr ? admit({"/bin/sh"}, environ).invitation : std::nullopt;
    if (!invitation) return run(command);
    char* own_preload = find_variable(environ, kPreloadVariable);
    size_t text_size = size_of_variables(own_preload);
    size_t line_size = kLongestQuote * (text_size + std::strlen(command)) + kOtherWords;
    if (text_size + line_size > kMostStackBytes) return run(command);
    StubVariables added =
        write_variables(*invitation, own_preload, static_cast<char*>(alloca(text_size)));
    Text line({static_cast<char*>(alloca(line_size)), line_size});
    line.add("export");
    for (const char* entry : {added.preload, added.invitation, added.saved}) {
        if (entry != nullptr) add_quoted(line, entry);
    }
    add_quoted(line.add("; exec /bin/sh -c"), command);
    return run(line.add(" sh").c_str());
}

}  // namespace
}  // namespace sonde::stub

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses)
#pragma GCC visibility push(default)
namespace sonde::stub {
extern "C" {

int execve(const char* path, char* const* words, char* const* variables) noexcept {
    return replace_program({path}, variables,
                           [&](char* const* passed) { return next().execve(path, words, passed); });
}

int execvpe(const char* file, char* const* words, char* const* variables) noexcept {
    return replace_program({file, true}, variables, [&](char* const* passed) {
        return next().execvpe(file, words, passed);
    });
}

int fexecve(int file, char* const* words, char* const* variables) noexcept {
    return replace_program({"", false, file}, variables, [&](char* const* passed) {
        return next().fexecve(file, words, passed);
    });
}

int execveat(int folder, const char* path, char* const* words, char* const* variables,
             int flags) noexcept {
    return replace_program({path, false, folder}, variables, [&](char* const* passed) {
        return next().execveat(folder, path, words, passed, flags);
    });
}

SONDE_DEFINE_EXEC_VARIANTS

#define SONDE_STUB_SPAWN(name, is_searched)                                                     \
    int name(pid_t* pid, const char* path, const posix_spawn_file_actions_t* actions,           \
             const posix_spawnattr_t* attributes, char* const* words, char* const* variables) { \
        return with_stub(admit({path, is_searched}, variables).invitation, variables,           \
                         [&](char* const* passed, bool has_stub) {                              \
                             return spawn(has_stub, [&] {                                       \
                                 return next().name(pid, path, actions, attributes, words,      \
                                                    passed);                                    \
                             });                                                                \
                         });                                                                    \
    }
SONDE_STUB_SPAWN(posix_spawn, false)
SONDE_STUB_SPAWN(posix_spawnp, true)

int system(const char* command) {
    return in_shell_with_stub(command, [](const char* line) { return next().system(line); });
}

FILE* popen(const char* command, const char* mode) {
    return in_shell_with_stub(command, [&](const char* line) { return next().popen(line, mode); });
}
}
}  // namespace sonde::stub
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses)
