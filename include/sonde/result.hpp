#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>  // For std::ignore, which discards a Result on purpose.
#include <utility>
#include <variant>

namespace sonde {

/// What a program can act on, where one error number has several causes. Later versions may add
/// more.
enum class Cause : uint8_t {
    kOther,
    kInvalid,       // a name or a setting that makes no sense
    kUnsupported,   // the hardware or the kernel lacks it
    kParanoid,      // kernel.perf_event_paranoid
    kSeccomp,       // a filter of system calls
    kPermission,    // any other refusal
    kLockedMemory,  // RLIMIT_MEMLOCK and kernel.perf_event_mlock_kb
    kDescriptors,   // RLIMIT_NOFILE, or the system's limit
    kNoTarget,      // no such thread, process, CPU or cgroup
    kBusy,          // the hardware is taken
    kNeverRan,      // a counter has had no time on the hardware
};

/// A failure that a user can cause. The message gives the cause and, where there is one, the
/// remedy.
struct Error {
    std::string message;
    /// The operating system's error number, or 0 where the system reported none.
    int code = 0;
    Cause cause = Cause::kOther;
    /// Where `reason()` begins in the message. `within` sets it.
    uint32_t reason_offset = 0;

    /// The same error, with the message "CONTEXT: MESSAGE".
    Error within(std::string_view context) const {
        std::string head = std::string(context) + ": ";
        return {head + message, code, cause, static_cast<uint32_t>(head.size())};
    }
    /// What the last `within` added, such as an event's name; empty if there was none.
    std::string_view context() const {
        return std::string_view(message).substr(0, reason_offset == 0 ? 0 : reason_offset - 2);
    }
    /// The message without that context.
    std::string_view reason() const { return std::string_view(message).substr(reason_offset); }
};

/// A value or the Error that prevented it. Test it before taking either.
template <class T = void>
class [[nodiscard]] Result {
public:
    Result(T value) : state_(std::in_place_index<0>, std::move(value)) {}
    Result(Error error) : state_(std::in_place_index<1>, std::move(error)) {}

    explicit operator bool() const noexcept { return state_.index() == 0; }
    T& operator*() & { return std::get<0>(state_); }
    const T& operator*() const& { return std::get<0>(state_); }
    T&& operator*() && { return std::get<0>(std::move(state_)); }
    T* operator->() { return &std::get<0>(state_); }
    const T* operator->() const { return &std::get<0>(state_); }
    const Error& error() const { return std::get<1>(state_); }

private:
    std::variant<T, Error> state_;
};

/// Success, or an Error.
template <>
class [[nodiscard]] Result<void> {
public:
    Result() = default;
    Result(Error error) : state_(std::move(error)) {}

    explicit operator bool() const noexcept { return state_.index() == 0; }
    const Error& error() const { return std::get<1>(state_); }

private:
    std::variant<std::monostate, Error> state_;
};

}  // namespace sonde
