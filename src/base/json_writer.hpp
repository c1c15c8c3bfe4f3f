#pragma once

#include <functional>
#include <optional>

#include "base/stream.hpp"

namespace sonde {

/// Streams JSON, so that a large profile is never held as text. Commas are its business.
class JsonWriter {
public:
    explicit JsonWriter(Output& output) : out_(output) {}

    /// Names the next value.
    JsonWriter& key(std::string_view name);
    /// Bytes that are not UTF-8 become U+FFFD.
    void text(std::string_view value);
    /// Null if it is empty.
    void text_or_null(std::string_view value) { value.empty() ? literal("null") : text(value); }
    void integer(int64_t value);
    /// Null for nothing.
    void optional(std::optional<int64_t> value);
    /// With the fewest digits that read back as `value`, which must be finite.
    void number(double value);
    /// `json` must be a complete value.
    void literal(std::string_view json);

    void object(const std::function<void()>& write_members);
    void array(size_t size, const std::function<void(size_t)>& write_element);

    Result<> finish() { return out_.finish(); }

private:
    TextWriter out_;
    bool needs_comma_ = false;
};

}  // namespace sonde
