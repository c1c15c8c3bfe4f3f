#pragma once

#include <functional>
#include <tuple>

#include "base/byte_reader.hpp"
#include "base/byte_writer.hpp"
#include "os/files/file.hpp"

/// Lets a privileged process leave the parsing of an untrusted file to a process without
/// privileges, and take only the result.
namespace sonde::object {

/// Runs `work`, which can read `files` and no others, and returns what it has returned.
using Isolator = Result<Buffer> (*)(std::span<const File* const> files,
                                    const std::function<Buffer()>& work);

/// While this is null, as it always is in libsonde, all work is done in this process.
inline Isolator isolator = nullptr;

/// A value is a number, an ImageRange, a string or vector of values, or has `fields` that are.
template <class Value>
void pack(Buffer& bytes, const Value& value) {
    if constexpr (std::is_scalar_v<Value>) {
        append_uleb(bytes, static_cast<uint64_t>(value));
    } else if constexpr (std::is_same_v<Value, ImageRange>) {
        append_fixed(bytes, value);
    } else if constexpr (std::ranges::range<Value>) {
        append_uleb(bytes, value.size());
        for (const auto& element : value) pack(bytes, element);
    } else {
        std::apply([&](const auto&... field) { (pack(bytes, field), ...); }, Value::fields(value));
    }
}

template <class Value>
void unpack(ByteReader& reader, Value& value) {
    if constexpr (std::is_scalar_v<Value>) {
        value = static_cast<Value>(reader.uleb());
    } else if constexpr (std::is_same_v<Value, ImageRange>) {
        value = reader.read<ImageRange>();
    } else if constexpr (std::ranges::range<Value>) {
        for (uint64_t count = reader.uleb(); count > 0 && reader.ok(); count--) {
            value.push_back({});
            unpack(reader, value.back());
        }
    } else {
        std::apply([&](auto&... field) { (unpack(reader, field), ...); }, Value::fields(value));
    }
}

/// What `work` returns in isolation. Of a structure, only its `fields` come back.
template <class Value>
Result<Value> isolated(std::span<const File* const> files,
                       const std::function<Result<Value>()>& work) {
    if (isolator == nullptr) return work();
    SONDE_ASSIGN(Buffer bytes, isolator(files, [&] {
                     Result<Value> value = work();
                     Buffer packed;
                     pack(packed, static_cast<bool>(value));
                     value ? pack(packed, *value) : pack(packed, value.error().message);
                     return packed;
                 }));
    ByteReader reader(bytes);
    bool has_value = reader.uleb() != 0;
    Value value;
    Error error;
    has_value ? unpack(reader, value) : unpack(reader, error.message);
    if (!reader.ok()) return fail("its reader's answer is damaged");
    if (!has_value) return error;
    return value;
}

}  // namespace sonde::object
