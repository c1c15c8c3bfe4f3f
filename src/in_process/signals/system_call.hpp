#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>

/// What Sonde's code needs when it runs on a thread of the profiled program, the host. The folder
/// uses only libc, never allocates or locks, and is signal-safe except where a comment says not.
namespace sonde::in_process {

// The dynamic model may allocate on a thread's first access.
#define SONDE_STATIC_TLS constinit thread_local __attribute__((tls_model("initial-exec")))

using Arguments = std::array<long, 6>;

/// System calls by number. It is plain data, so it can lie in shared memory.
struct CallSet {
    static constexpr long kSize = 512;

    std::array<uint64_t, kSize / 64> words{};

    static CallSet all() noexcept {
        CallSet calls;
        calls.words.fill(UINT64_MAX);
        return calls;
    }
    void add(long number) noexcept { words[word_of(number)] |= bit_of(number); }
    void remove(long number) noexcept { words[word_of(number)] &= ~bit_of(number); }
    bool contains(long number) const noexcept {
        return (words[word_of(number)] & bit_of(number)) != 0;
    }
    bool operator==(const CallSet&) const = default;

    static size_t word_of(long number) noexcept { return static_cast<size_t>(number) / 64; }
    static uint64_t bit_of(long number) noexcept { return uint64_t{1} << (number % 64); }
};

/// The calls for which a seccomp filter of some thread would do more than return an error.
CallSet forbidden_calls() noexcept;
void forbid(const CallSet& calls) noexcept;
bool may_call(long number) noexcept;
/// For a thread of Sonde's own, to which the host's later filters do not apply: on the calling
/// thread, only `calls` are forbidden. `calls` must outlive the thread.
void forbid_only(const CallSet& calls) noexcept;

/// Enters the kernel directly, past interposers and sanitizers, and without asking `may_call`.
long enter_kernel(long number, const Arguments& arguments) noexcept;

/// Returns the kernel's result, which is a negated error number on failure, and leaves errno alone.
/// A forbidden call is not made, and gives -EPERM.
long call_if_allowed(long number, const Arguments& arguments) noexcept;

template <class Value>
long as_argument(Value value) noexcept {
    if constexpr (std::is_pointer_v<Value> || std::is_null_pointer_v<Value>) {
        return reinterpret_cast<long>(value);
    } else {
        return static_cast<long>(value);
    }
}

template <class... Values>
long system_call(long number, Values... values) noexcept {
    return call_if_allowed(number, {as_argument(values)...});
}

/// The soft limit on one of getrlimit's resources. Nothing if the call is forbidden.
std::optional<uint64_t> soft_limit(int resource) noexcept;

/// Maps zeroed pages that become resident only when touched. Null on failure.
void* map_anonymous(size_t size) noexcept;
/// Whether eight bytes can be read there. False too if that cannot be found out.
bool is_readable(uint64_t address) noexcept;

}  // namespace sonde::in_process
