#pragma once

#include <optional>
#include <string>
#include <tuple>  // For std::ignore, which discards a Result on purpose.
#include <utility>
#include <variant>

namespace sonde {

/// A failure that a user can cause. The message gives the cause and, where there is one, the
/// remedy.
struct Error {
    std::string message;
    /// The operating system's error number, or 0 where the system reported none.
    int code = 0;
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
