#pragma once

#include "base/error.hpp"

namespace sonde::engines {

/// Why an engine does not serve a request, for the cases that a caller tells apart.
enum class Obstacle : uint8_t {
    kOther,
    kDenied,          // the system does not permit it
    kSeccomp,         // a filter is in force, and might kill the process for trying
    kOverBudget,      // it would take too many descriptors, or too much locked memory
    kHiddenThreads,   // the threads cannot be listed
    kShortProcess,    // the process may exit before the first sample
    kShortThreads,    // too many threads exit before their first sample
    kFastLabels,      // labels are overwritten before the samples are read
    kKernelExcluded,  // the time in the kernel would have no stacks
    kDeepStacks,      // too many stacks need more than the engine copies
    kManyMappings,    // records of mappings leave no room for samples
    kInterpreter,     // a runtime's frames can be read only while their thread stands still
    kStaticProgram,   // the program loads no library
};

/// Code acts on `obstacle`. `error` is only for the user to read.
struct Refusal {
    Refusal(Error cause) : error(std::move(cause)) {}
    Refusal(Obstacle kind, Error cause) : obstacle(kind), error(std::move(cause)) {}

    Obstacle obstacle = Obstacle::kOther;
    Error error;
};

/// A Result whose failure is a Refusal. SONDE_TRY and SONDE_ASSIGN work on it.
template <class T>
class [[nodiscard]] OrRefusal {
public:
    template <std::convertible_to<T> Value>
    OrRefusal(Value value) : state_(std::in_place_index<0>, std::move(value)) {}
    OrRefusal(Refusal refusal) : state_(std::in_place_index<1>, std::move(refusal)) {}
    OrRefusal(Error error) : state_(std::in_place_index<1>, std::move(error)) {}

    explicit operator bool() const noexcept { return state_.index() == 0; }
    T&& operator*() && { return std::get<0>(std::move(state_)); }
    const Refusal& error() const { return std::get<1>(state_); }

private:
    std::variant<T, Refusal> state_;
};

}  // namespace sonde::engines
