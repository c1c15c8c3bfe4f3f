#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <variant>

#include "base/stream.hpp"

namespace sonde::formats {

/// A parsed JSON value. An array of numbers and nulls, which is nearly all of a profile, takes
/// 8 bytes an element. Asking for what is not there gives null, so that readers check once.
class Json {
public:
    static constexpr size_t kMaxNesting = 64;
    static constexpr uint64_t kMaxTextSize = 16 * kMiB;
    static constexpr uint64_t kMaxMemory = 4 * kGiB;

    /// Skips a byte-order mark.
    static Result<Json> parse(Input& input);

    bool is_null() const { return value_.index() == 0; }
    /// Booleans are 0 and 1.
    std::optional<double> number() const;
    /// Empty unless it is a string.
    std::string_view text() const;

    const Json& operator[](std::string_view key) const;
    /// 0 unless it is an array.
    size_t size() const;
    /// An element of an array that holds more than numbers.
    const Json& at(size_t index) const;
    std::optional<double> number_at(size_t index) const;

private:
    friend class JsonBuilder;
    /// NaN stands for null. A deque never holds two copies while it grows.
    using Numbers = std::unique_ptr<std::deque<double>>;
    using Array = std::vector<Json>;
    using Object = std::vector<std::pair<std::string, Json>>;

    std::variant<std::monostate, double, std::string, Numbers, Array, Object> value_;
};

}  // namespace sonde::formats
