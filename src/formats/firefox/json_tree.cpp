#include "formats/firefox/json_tree.hpp"

#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/src.hpp>
#include <cmath>

namespace sonde::formats {
namespace {

const Json& null_json() {
    static const Json kNull;
    return kNull;
}

}  // namespace

/// The handler of Boost's event parser.
class JsonBuilder {
public:
    using Code = boost::json::error_code;
    using Text = boost::json::string_view;

    // NOLINTBEGIN(readability-identifier-naming): Boost asks for these names.
    static constexpr size_t max_object_size = SIZE_MAX;
    static constexpr size_t max_array_size = kNone - 1;
    static constexpr size_t max_key_size = Json::kMaxTextSize;
    static constexpr size_t max_string_size = Json::kMaxTextSize;
    // NOLINTEND(readability-identifier-naming)

    Json root;
    uint64_t memory = 0;

    bool on_object_begin(Code& /*code*/) { return open(Json::Object{}); }
    bool on_array_begin(Code& /*code*/) { return open(Json::Array{}); }
    bool on_object_end(size_t /*size*/, Code& /*code*/) { return close(); }
    bool on_array_end(size_t /*size*/, Code& /*code*/) { return close(); }
    bool on_key_part(Text part, size_t /*size*/, Code& /*code*/) { return gather(part); }
    bool on_string_part(Text part, size_t /*size*/, Code& /*code*/) { return gather(part); }
    bool on_key(Text part, size_t /*size*/, Code& /*code*/) {
        gather(part);
        std::get<Json::Object>(open_.back()->value_).emplace_back().first =
            std::exchange(text_, {});
        return true;
    }
    bool on_string(Text part, size_t /*size*/, Code& /*code*/) {
        gather(part);
        next_slot().value_ = std::exchange(text_, {});
        return true;
    }
    bool on_int64(int64_t value, Text /*text*/, Code& /*code*/) {
        return add(static_cast<double>(value));
    }
    bool on_uint64(uint64_t value, Text /*text*/, Code& /*code*/) {
        return add(static_cast<double>(value));
    }
    bool on_double(double value, Text /*text*/, Code& /*code*/) { return add(value); }
    bool on_bool(bool value, Code& /*code*/) { return add(value ? 1 : 0); }
    bool on_null(Code& /*code*/) { return add(NAN); }
    static bool on_document_begin(Code& /*code*/) { return true; }
    static bool on_document_end(Code& /*code*/) { return true; }
    static bool on_number_part(Text /*part*/, Code& /*code*/) { return true; }
    static bool on_comment_part(Text /*part*/, Code& /*code*/) { return true; }
    static bool on_comment(Text /*part*/, Code& /*code*/) { return true; }

private:
    /// A short array is cheaper as it is than in a deque, whose first block is this long.
    static constexpr size_t kPackAt = 64;

    static void set(Json& json, double number) {
        if (!std::isnan(number)) json.value_ = number;
    }

    Json& next_slot() {
        memory += 2 * sizeof(Json);
        if (open_.empty()) return root;
        auto& parent = open_.back()->value_;
        if (auto* members = std::get_if<Json::Object>(&parent)) return members->back().second;
        if (auto* numbers = std::get_if<Json::Numbers>(&parent)) {
            memory += (*numbers)->size() * sizeof(Json);
            Json::Array elements(memory <= Json::kMaxMemory ? (*numbers)->size() : 0);
            for (size_t i = 0; i < elements.size(); i++) set(elements[i], (**numbers)[i]);
            parent = std::move(elements);
        }
        return std::get<Json::Array>(parent).emplace_back();
    }

    bool add(double number) {
        if (auto* numbers =
                open_.empty() ? nullptr : std::get_if<Json::Numbers>(&open_.back()->value_)) {
            memory += sizeof number;
            (*numbers)->push_back(number);
            return true;
        }
        set(next_slot(), number);
        if (!open_.empty() && open_.back()->size() == kPackAt) pack(*open_.back());
        return true;
    }

    static void pack(Json& array) {
        auto numbers = std::make_unique<std::deque<double>>();
        for (const Json& element : std::get<Json::Array>(array.value_)) {
            if (!element.is_null() && !element.number()) return;
            numbers->push_back(element.number().value_or(NAN));
        }
        array.value_ = std::move(numbers);
    }

    template <class Container>
    bool open(Container empty) {
        Json& slot = next_slot();
        slot.value_ = std::move(empty);
        open_.push_back(&slot);
        return true;
    }

    bool close() {
        open_.pop_back();
        return true;
    }

    bool gather(Text part) {
        memory += part.size();
        text_.append(part.data(), part.size());
        return true;
    }

    std::vector<Json*> open_;
    std::string text_;
};

Result<Json> Json::parse(Input& input) {
    boost::json::parse_options options;
    options.max_depth = kMaxNesting;
    options.allow_invalid_utf8 = true;
    boost::json::basic_parser<JsonBuilder> parser(options);
    Buffer buffer(64 * kKiB);
    for (uint64_t position = 0;;) {
        SONDE_ASSIGN(size_t size, input.read(buffer));
        std::string_view text = as_text(Bytes(buffer).first(size));
        if (position == 0) text = without_byte_order_mark(text);
        JsonBuilder::Code code;
        size_t used =
            parser.done() ? 0 : parser.write_some(size != 0, text.data(), text.size(), code);
        position += size - text.size() + used;
        if (code == boost::json::error::too_deep)
            return fail("its JSON is nested over {} levels deep", kMaxNesting);
        if (code == boost::json::error::string_too_large ||
            code == boost::json::error::key_too_large) {
            return fail("it has a string of over {} MiB", kMaxTextSize / kMiB);
        }
        if (code && size == 0) return fail("the file is truncated: its JSON ends early");
        if (code || text.substr(used).find_first_not_of(" \t\r\n") != std::string_view::npos) {
            return fail("its JSON is malformed near byte {}", position);
        }
        if (parser.handler().memory > kMaxMemory)
            return fail("reading it would take over {} GiB of memory", kMaxMemory / kGiB);
        if (size == 0) return std::move(parser.handler().root);
    }
}

std::optional<double> Json::number() const {
    const auto* number = std::get_if<double>(&value_);
    return number != nullptr ? std::optional(*number) : std::nullopt;
}

std::string_view Json::text() const {
    const auto* text = std::get_if<std::string>(&value_);
    return text != nullptr ? std::string_view(*text) : std::string_view();
}

const Json& Json::operator[](std::string_view key) const {
    if (const auto* members = std::get_if<Object>(&value_)) {
        for (const auto& [name, value] : *members) {
            if (name == key) return value;
        }
    }
    return null_json();
}

size_t Json::size() const {
    if (const auto* numbers = std::get_if<Numbers>(&value_)) return (*numbers)->size();
    const auto* elements = std::get_if<Array>(&value_);
    return elements != nullptr ? elements->size() : 0;
}

const Json& Json::at(size_t index) const {
    const auto* elements = std::get_if<Array>(&value_);
    return elements != nullptr && index < elements->size() ? (*elements)[index] : null_json();
}

std::optional<double> Json::number_at(size_t index) const {
    const auto* numbers = std::get_if<Numbers>(&value_);
    if (numbers == nullptr || index >= (*numbers)->size()) return at(index).number();
    double number = (**numbers)[index];
    return std::isnan(number) ? std::nullopt : std::optional(number);
}

}  // namespace sonde::formats
