#pragma once

#include <array>
#include <optional>
#include <utility>

namespace sonde::unwind {

/// The places that an analysis of code still has to visit, up to `kSize`. A call may never return,
/// and then what follows it has another state, so those places come last. Signal-safe.
template <class State, size_t kSize>
class Agenda {
public:
    void add(const State& state, bool follows_call) noexcept {
        if (size_ == kSize) return;
        if (!follows_call) first_ = (first_ + kSize - 1) % kSize;
        states_[follows_call ? (first_ + size_) % kSize : first_] = state;
        size_++;
    }
    std::optional<State> take() noexcept {
        if (size_ == 0) return std::nullopt;
        size_--;
        return states_[std::exchange(first_, (first_ + 1) % kSize)];
    }

private:
    std::array<State, kSize> states_;
    size_t first_ = 0;
    size_t size_ = 0;
};

}  // namespace sonde::unwind
