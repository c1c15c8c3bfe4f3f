#include "base/json_writer.hpp"

#include <array>
#include <charconv>

namespace sonde {

void JsonWriter::literal(std::string_view json) {
    if (std::exchange(needs_comma_, true)) out_ << ",";
    out_ << json;
}

JsonWriter& JsonWriter::key(std::string_view name) {
    text(name);
    out_ << ":";
    needs_comma_ = false;
    return *this;
}

void JsonWriter::text(std::string_view value) {
    literal("\"");
    while (!value.empty()) {
        size_t length = utf8_length(value);
        uint8_t first = as_bytes(value)[0];
        if (length == 0) {
            out_ << "\\ufffd";
        } else if (first < 0x20 || first == '"' || first == '\\') {
            out_ << format("\\u{:04x}", first);
        } else {
            out_ << value.substr(0, length);
        }
        value.remove_prefix(std::max<size_t>(length, 1));
    }
    out_ << "\"";
}

void JsonWriter::integer(int64_t value) {
    std::array<char, 20> digits{};
    literal(
        {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr});
}

void JsonWriter::number(double value) {
    if (value >= 0 && value < 1e15 && value == static_cast<double>(static_cast<int64_t>(value)))
        return integer(static_cast<int64_t>(value));
    // std::to_chars would bring 120 KB of tables into libsonde.
    literal(format("{}", value));
}

void JsonWriter::optional(std::optional<int64_t> value) {
    value ? integer(*value) : literal("null");
}

void JsonWriter::object(const std::function<void()>& write_members) {
    literal("{");
    needs_comma_ = false;
    write_members();
    out_ << "}";
    needs_comma_ = true;
}

void JsonWriter::array(size_t size, const std::function<void(size_t)>& write_element) {
    literal("[");
    needs_comma_ = false;
    for (size_t i = 0; i < size; i++) write_element(i);
    out_ << "]";
    needs_comma_ = true;
}

}  // namespace sonde
