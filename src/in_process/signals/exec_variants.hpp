#pragma once

#include <alloca.h>
#include <unistd.h>

#include <cstdarg>

/// libc's variants of exec call its execve directly, bypassing any interposer. So a library that
/// interposes execve and execvpe must define the variants too.
namespace sonde::in_process {

/// Collects a null-terminated list of arguments, and calls `exec` with them and the remaining
/// `va_list`.
template <class Exec>
int with_argument_list(const char* first, va_list rest, Exec exec) {
    va_list counting;
    va_copy(counting, rest);
    size_t count = first != nullptr ? 1 : 0;
    while (count != 0 && va_arg(counting, const char*) != nullptr) count++;
    va_end(counting);
    auto** words = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
    words[0] = const_cast<char*>(first);
    for (size_t i = 1; i <= count; i++) words[i] = va_arg(rest, char*);
    return exec(words, rest);
}

}  // namespace sonde::in_process

#define SONDE_DEFINE_EXEC_WITH_LIST(name, call)                                              \
    int name(const char* path, const char* first, ...) noexcept {                            \
        va_list list;                                                                        \
        va_start(list, first);                                                               \
        int result = ::sonde::in_process::with_argument_list(                                \
            first, list, [&](char** words, [[maybe_unused]] va_list rest) { return call; }); \
        va_end(list);                                                                        \
        return result;                                                                       \
    }

/// Defines the variants through the execve and execvpe of the enclosing namespace.
#define SONDE_DEFINE_EXEC_VARIANTS                                     \
    int execv(const char* path, char* const* words) noexcept {         \
        return execve(path, words, environ);                           \
    }                                                                  \
    int execvp(const char* file, char* const* words) noexcept {        \
        return execvpe(file, words, environ);                          \
    }                                                                  \
    SONDE_DEFINE_EXEC_WITH_LIST(execl, execve(path, words, environ))   \
    SONDE_DEFINE_EXEC_WITH_LIST(execlp, execvpe(path, words, environ)) \
    SONDE_DEFINE_EXEC_WITH_LIST(execle, execve(path, words, va_arg(rest, char**)))
