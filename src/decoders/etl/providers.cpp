#include "decoders/etl/providers.hpp"

namespace sonde::etl {
namespace {

constexpr size_t kMostFields = 128;
constexpr size_t kLongestName = 256;

/// TDH and TraceLogging agree on those up to kHex64.
enum FieldType : uint8_t {
    kWideText = 1,
    kText,
    kInt8,
    kUint8,
    kInt16,
    kUint16,
    kInt32,
    kUint32,
    kInt64,
    kUint64,
    kFloat,
    kDouble,
    kBool,
    kGuid = 15,
    kPointer,
    kFileTime,
    kHex32 = 20,
    kHex64,
    kCountedWideText,
    kCountedText,
    kStructure,
};

template <class Number>
std::string number(Payload& payload) {
    return format("{}", +payload.read<Number>());
}

/// Nothing for a type whose size is not known.
std::optional<std::string> read_value(uint16_t type, Payload& payload) {
    switch (type) {
        case kWideText: return payload.wide_text();
        case kText: return std::string(payload.c_string());
        case kInt8: return number<int8_t>(payload);
        case kUint8: return number<uint8_t>(payload);
        case kInt16: return number<int16_t>(payload);
        case kUint16: return number<uint16_t>(payload);
        case kInt32: return number<int32_t>(payload);
        case kUint32: return number<uint32_t>(payload);
        case kInt64: return number<int64_t>(payload);
        case kUint64:
        case kFileTime: return number<uint64_t>(payload);
        case kFloat: return number<float>(payload);
        case kDouble: return number<double>(payload);
        case kBool: return payload.word() != 0 ? "true" : "false";
        case kGuid: return guid_text(payload.read<Guid>());
        case kPointer: return format("{:#x}", payload.pointer());
        case kHex32: return format("{:#x}", payload.word());
        case kHex64: return format("{:#x}", payload.read<uint64_t>());
        case kCountedWideText:
            return Payload(payload.take(payload.read<uint16_t>()), 0).wide_text();
        case kCountedText: return std::string(as_text(payload.take(payload.read<uint16_t>())));
        default: return std::nullopt;
    }
}

std::string read_fields(const Providers::Schema& schema, const Record& record) {
    Payload payload(record);
    std::string text;
    for (const Providers::Field& field : schema.fields) {
        // Its members follow as fields of their own.
        if (field.type == kStructure) continue;
        auto value = read_value(field.type, payload);
        if (!text.empty()) text += ", ";
        if (!value || !payload.ok() || text.size() > Providers::kLongestText) return text + "...";
        // Such as those of Microsoft-Windows-Kernel-Process, which may hold passwords.
        std::string name = to_upper(field.name);
        bool is_private = name.ends_with("COMMANDLINE") || name.ends_with("CMDLINE") ||
                          name == "ARGUMENTS" || name == "ENVIRONMENT";
        text += format("{}={}", field.name, is_private ? "..." : *value);
    }
    return text;
}

/// Bytes that have their top bit set while more follow.
void skip_tags(ByteReader& reader) {
    while ((reader.read<uint8_t>() & 0x80) != 0) {
    }
}

/// TraceLoggingProvider.h describes the encoding.
Providers::Schema read_own_schema(const Record& record) {
    constexpr uint8_t kHasMore = 0x80;
    constexpr uint8_t kIsArray = 0x60;
    ByteReader traits(record.provider_traits);
    traits.take(2);
    std::string_view provider = traits.c_string();
    ByteReader reader(record.schema);
    reader.take(2);
    skip_tags(reader);
    Providers::Schema schema{
        format("{}/{}", provider.empty() ? guid_text(record.guid) : provider, reader.c_string())};
    while (!reader.done() && schema.fields.size() < kMostFields) {
        std::string name(reader.c_string());
        auto type = reader.read<uint8_t>();
        if ((type & kHasMore) != 0 && (reader.read<uint8_t>() & kHasMore) != 0) skip_tags(reader);
        bool is_array = (type & kIsArray) != 0;
        schema.fields.push_back(
            {std::move(name), static_cast<uint16_t>(is_array ? 0 : type & 0x1f)});
        if (is_array) break;
    }
    return schema;
}

/// A TRACE_EVENT_INFO. Its texts are offsets from its start.
struct EventInfo {
    Guid provider;
    Guid event;
    Descriptor descriptor;
    uint32_t source, provider_name, level_name, channel_name, keywords_name, task_name, opcode_name;
    std::array<uint32_t, 6> others;
    uint32_t field_count, top_field_count, flags;
};
static_assert(sizeof(EventInfo) == 112);

/// An EVENT_PROPERTY_INFO.
struct FieldInfo {
    uint32_t flags, name;
    uint16_t type, shown_as;
    uint32_t map;
    uint16_t count, length;
    uint32_t tags;
};

}  // namespace

void Providers::learn(Bytes info) {
    constexpr uint16_t kFirstCountedType = 300;
    auto text_at = [&](uint32_t offset) {
        Payload text(info, 0);
        text.seek(offset);
        return offset != 0 ? std::string(trimmed(text.wide_text(kLongestName))) : "";
    };
    ByteReader reader(info);
    auto event = reader.read<EventInfo>();
    if (!reader.ok()) return;
    std::string task = text_at(event.task_name);
    Schema schema{format("{}/{}", text_at(event.provider_name),
                         task.empty() ? std::to_string(event.descriptor.id) : task)};
    // Starts and stops go by one name.
    if (std::string step = text_at(event.opcode_name); event.descriptor.opcode > 2 && !step.empty())
        schema.name += "/" + step;
    for (size_t i = 0; i < std::min<size_t>(event.top_field_count, kMostFields); i++) {
        auto field = reader.read<FieldInfo>();
        bool is_counted = field.type == kFirstCountedType || field.type == kFirstCountedType + 1;
        bool is_plain =
            field.flags == 0 && field.count <= 1 && (field.type > kText || field.length == 0);
        int type = is_counted             ? field.type - kFirstCountedType + kCountedWideText
                   : field.type <= kHex64 ? field.type
                                          : 0;
        schema.fields.push_back({text_at(field.name), static_cast<uint16_t>(is_plain ? type : 0)});
    }
    schemas_[{event.provider, event.descriptor.id, event.descriptor.version}] = std::move(schema);
}

Providers::Words Providers::describe(const Record& record) const {
    const Descriptor& descriptor = record.descriptor;
    auto known = schemas_.find({record.guid, descriptor.id, descriptor.version});
    Words words;
    if (!record.schema.empty()) {
        Schema schema = read_own_schema(record);
        words = {schema.name, read_fields(schema, record)};
    } else if (record.is_text) {
        words = {guid_text(record.guid), Payload(record).wide_text()};
    } else if (known != schemas_.end()) {
        words = {known->second.name, read_fields(known->second, record)};
    } else {
        words = {format("{}/{}", guid_text(record.guid),
                        descriptor.task != 0 ? format("task {}", descriptor.task)
                                             : format("{}", descriptor.id)),
                 format("id={}, opcode={}, {}", descriptor.id, descriptor.opcode,
                        counted(record.payload.size(), "byte"))};
    }
    if (words.text.size() > kLongestText)
        words.text = format("{}...", std::string_view(words.text).substr(0, kLongestText));
    words.name.resize(std::min(words.name.size(), 2 * kLongestName));
    return words;
}

}  // namespace sonde::etl
