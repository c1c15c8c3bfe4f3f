#pragma once

#include "base/error.hpp"
#include "sonde/sonde.h"

/// The in-process library. The `code` of an Error that leaves this layer is a sonde_status.
namespace sonde::lib {

inline Error with_status(sonde_status status, Error error) {
    return {std::move(error.message), status};
}

template <class T>
Result<T> with_status(sonde_status status, Result<T> result) {
    return result ? std::move(result) : with_status(status, result.error());
}

/// These keep the calling thread's message for sonde_last_error, and return the status.
/// Signal-safe.
sonde_status report(sonde_status status, const char* literal) noexcept;
sonde_status report(const Error& error) noexcept;

}  // namespace sonde::lib
