#include "runtimes/python/objects.hpp"

#include <algorithm>
#include <boost/nowide/utf/utf.hpp>

#include "base/byte_reader.hpp"

namespace sonde::runtimes::python {
namespace {

constexpr uint64_t kMostEntries = 1 << 16;

/// Python keeps each byte of a file's name that is not UTF-8 as one of these code points.
bool is_escaped_byte(uint32_t code_point) { return code_point >= 0xdc80 && code_point <= 0xdcff; }

}  // namespace

std::optional<std::string> Objects::string(Address address) {
    constexpr uint32_t kCompact = 1 << 3;
    constexpr uint32_t kAscii = 1 << 4;
    Fields head = memory_.fields(address, layout_.ascii_content);
    uint64_t length = head.at(layout_.string_length);
    uint32_t state = head.at<uint32_t>(layout_.string_state) >> layout_.string_kind_shift;
    uint64_t width = state & 7;
    if (!std::has_single_bit(width) || length > kLongestString) return std::nullopt;
    Address start = (state & kCompact) == 0 ? memory_.word(address + layout_.compact_content)
                    : (state & kAscii) != 0 ? address + layout_.ascii_content
                                            : address + layout_.compact_content;
    Fields content = length != 0 ? memory_.fields(start, length * width) : Fields();
    if (content.bytes.size() != length * width) return std::nullopt;
    std::string text;
    for (uint64_t at = 0; at < content.bytes.size(); at += width) {
        uint32_t code_point = 0;
        std::memcpy(&code_point, &content.bytes[at], width);
        if (is_escaped_byte(code_point)) {
            text.push_back(static_cast<char>(code_point));
        } else if (boost::nowide::utf::is_valid_codepoint(code_point)) {
            boost::nowide::utf::utf_traits<char>::encode(code_point, std::back_inserter(text));
        }
    }
    return text;
}

std::optional<Buffer> Objects::bytes(Address address) {
    Fields length = memory_.fields(address + layout_.object_length, kWord);
    if (length.bytes.empty() || length.at(0) > kLongestBytes) return std::nullopt;
    if (length.at(0) == 0) return Buffer();
    Fields content = memory_.fields(address + layout_.bytes_content, length.at(0));
    return content.bytes.empty() ? std::nullopt : std::optional(std::move(content.bytes));
}

std::string Objects::type_name(Address object) {
    constexpr size_t kLongest = 32;
    Address name = memory_.word(memory_.word(object + layout_.object_type) + layout_.type_name);
    return std::string(string_at(memory_.fields(name, kLongest).bytes, 0));
}

std::vector<Objects::Entry> Objects::entries(Address keys, Address values) {
    // A table of keys has a header, the indices of its hash table, and then its entries.
    bool is_old = layout_.minor < 11;
    uint64_t header_size = (is_old ? 5 : 4) * kWord;
    Fields header = memory_.fields(keys, header_size);
    uint64_t count = header.at(header_size - kWord);
    uint64_t slots = header.at(kWord);
    uint64_t indices_size = is_old ? slots * (slots <= 0xff     ? 1
                                              : slots <= 0xffff ? 2
                                                                : 4)
                                   : uint64_t{1} << header.at<uint8_t>(kWord + 1) % 32;
    bool has_hashes = is_old || header.at<uint8_t>(kWord + 2) == 0;
    uint64_t entry_size = (has_hashes ? 3 : 2) * kWord;
    if (count == 0 || count > kMostEntries) return {};
    Fields table = memory_.fields(keys + header_size + indices_size, count * entry_size);
    // From 3.13 on, the array has a header of one word.
    Fields apart = memory_.fields(values + (layout_.minor >= 13 ? kWord : 0), count * kWord);
    std::vector<Entry> entries;
    for (uint64_t i = 0; i * entry_size < table.bytes.size(); i++) {
        uint64_t end = (i + 1) * entry_size;
        Entry entry{has_hashes ? table.at(end - entry_size) : 0, table.at(end - 2 * kWord),
                    values != 0 ? apart.at(i * kWord) : table.at(end - kWord)};
        if (Memory::is_pointer(entry.key) && entry.value != 0) entries.push_back(entry);
    }
    return entries;
}

std::vector<Objects::Entry> Objects::entries_of(Address dict) {
    Fields fields = memory_.fields(dict, std::max(layout_.dict_keys, layout_.dict_values) + kWord);
    return entries(fields.at(layout_.dict_keys), fields.at(layout_.dict_values));
}

Address Objects::find(std::vector<Entry> entries, std::string_view key) {
    // One read of all their lengths rules out most keys.
    std::vector<uint64_t> lengths(entries.size());
    std::vector<MemoryPiece> pieces;
    pieces.reserve(entries.size());
    for (size_t i = 0; i < entries.size(); i++) {
        pieces.push_back({entries[i].key + layout_.string_length,
                          {reinterpret_cast<uint8_t*>(&lengths[i]), kWord}});
    }
    if (pieces.empty() || !memory_.read(pieces)) return 0;
    for (size_t i = 0; i < entries.size(); i++) {
        if (lengths[i] == key.size() && string(entries[i].key) == key) return entries[i].value;
    }
    return 0;
}

Address Objects::lookup(Address dict, std::string_view key) { return find(entries_of(dict), key); }

Address Objects::lookup(Address dict, uint64_t key) {
    // An integer below 2 to the 61 is its own hash.
    std::vector<Entry> all = entries_of(dict);
    auto found = std::ranges::find(all, key, &Entry::hash);
    return found != all.end() ? found->value : 0;
}

Address Objects::module_variable(Address module, std::string_view name) {
    return lookup(memory_.word(module + layout_.object_size()), name);
}

Address Objects::attribute(Address object, std::string_view name) {
    Address type = memory_.word(object + layout_.object_type);
    if (layout_.minor < 11)
        return lookup(memory_.word(object + memory_.word(type + layout_.type_dict_offset)), name);
    // The pointer to the dictionary lies before the object, and before the collector's two words.
    // Until a dictionary is needed, there are only values, whose keys the type has.
    Address dict = memory_.word(object - (layout_.is_free_threaded != 0 ? 1 : 3) * kWord);
    bool has_dict = dict != 0 && dict % 2 == 0;
    if (has_dict) return lookup(dict, name);
    Address values = layout_.minor == 11   ? memory_.word(object - 4 * kWord)
                     : layout_.minor == 12 ? dict + 1
                                           : object + layout_.object_size();
    return find(entries(memory_.word(type + layout_.type_shared_keys), values), name);
}

}  // namespace sonde::runtimes::python
