#include "runtimes/ruby/objects.hpp"

#include <algorithm>

namespace sonde::runtimes::ruby {
namespace {

/// An Array has it if its elements are inside it, and a String if its bytes are not.
constexpr uint64_t kStorageFlag = 1 << 13;
constexpr uint32_t kLength = 2 * kWord;
constexpr size_t kMostVariables = 1024;

}  // namespace

std::optional<std::string> Objects::string(Memory& memory, Address address) const {
    Object object(memory, address);
    if (!object.is(Type::kString)) return std::nullopt;
    bool is_outside = (object.flags() & kStorageFlag) != 0;
    // In 3.1, the bytes take the place of the length.
    uint64_t length = !is_outside && layout_.string_embedded == kLength ? object.flags() >> 14 & 31
                                                                        : object.at(kLength);
    length = std::min<uint64_t>(length, kLongestText);
    if (!is_outside && layout_.string_embedded + length <= object.bytes.size())
        return std::string(as_text(Bytes(object.bytes).subspan(layout_.string_embedded, length)));
    Fields text = memory.fields(
        is_outside ? object.at(kLength + kWord) : address + layout_.string_embedded, length);
    return text.bytes.size() == length ? std::optional<std::string>(as_text(text.bytes))
                                       : std::nullopt;
}

Address Objects::element(Memory& memory, Address array, uint64_t index) const {
    Object object(memory, array);
    bool is_inside = (object.flags() & kStorageFlag) != 0;
    uint64_t length =
        is_inside ? (object.flags() & layout_.array_length_mask) >> 15 : object.at(kLength);
    if (!object.is(Type::kArray) || index >= length) return 0;
    return memory.word((is_inside ? array + kLength : object.at(4 * kWord)) + index * kWord);
}

Address Objects::symbol_string(Memory& memory, Address table, uint64_t serial) const {
    // Each row has a String and a Symbol for each of these many.
    constexpr uint64_t kPerRow = 512;
    return element(memory, element(memory, table, serial / kPerRow), serial % kPerRow * 2);
}

Address Objects::find_plus(Memory& memory, Address table) const {
    Address plus = symbol_string(memory, table, '+');
    return string(memory, plus) == "+" && string(memory, symbol_string(memory, table, '%')) == "%"
               ? plus
               : 0;
}

bool Objects::begin(Memory& memory, Address vm, Address table_slot) {
    vm_ = vm;
    table_slot_ = table_slot;
    Address klass = Object(memory, find_plus(memory, memory.word(table_slot))).klass();
    Address singleton = Object(memory, klass).klass();
    auto correct = [&](uint32_t& field, const std::function<bool(uint32_t)>& fits) {
        if (field != 0) field = probe(field, fits).value_or(field);
    };
    correct(layout_.class_path,
            [&](uint32_t at) { return string(memory, memory.word(klass + at)) == "String"; });
    correct(layout_.class_attached,
            [&](uint32_t at) { return memory.word(singleton + at) == klass; });
    correct(layout_.vm_shapes, [&, usual = layout_.vm_shapes](uint32_t at) {
        layout_.vm_shapes = at;
        bool fits = class_name(memory, memory, klass) == "String";
        layout_.vm_shapes = usual;
        return fits;
    });
    return owner_prefix(memory, memory, singleton) == "String.";
}

std::string Objects::symbol(Memory& memory, uint64_t id) {
    constexpr size_t kMostKept = 1 << 16;
    if (auto known = symbols_.find(id); known != symbols_.end()) return known->second;
    // All but operators have their kind in the low bits.
    uint64_t serial = id > layout_.last_operator ? id >> 4 : id;
    auto text = string(memory, symbol_string(memory, memory.word(table_slot_), serial));
    if (symbols_.size() == kMostKept) symbols_.clear();
    return text ? symbols_[id] = *text : "";
}

Address Objects::find_variable(Memory& memory, Address klass, std::string_view name) {
    if (layout_.class_extension != 0) {
        // A hash table, whose entries are a hash, a key and a value. A deleted one has no hash.
        constexpr uint32_t kEntry = 3 * kWord;
        Fields table = memory.fields(
            memory.word(memory.word(klass + layout_.class_extension) + layout_.class_variables),
            7 * kWord);
        Address start = table.at(6 * kWord);
        Fields entries =
            memory.fields(start, std::min<uint64_t>(table.at(5 * kWord), kMostVariables) * kEntry);
        for (size_t at = 0; at < entries.bytes.size(); at += kEntry) {
            if (entries.at(at) != UINT64_MAX && symbol(memory, entries.at(at + kWord)) == name)
                return start + at + kEntry - kWord;
        }
        return 0;
    }
    // Each shape adds one variable to its parent's.
    Address shapes = memory.word(vm_ + layout_.vm_shapes);
    uint64_t id = Object(memory, klass).flags() >> 32;
    for (size_t step = 0; step < kMostVariables; step++) {
        Fields shape = memory.fields(shapes + id * layout_.shape_size, layout_.shape_size);
        uint64_t count = shape.at<uint32_t>(layout_.shape_count);
        if (count == 0) break;
        if (symbol(memory, shape.at(layout_.shape_name)) == name)
            return memory.word(klass + layout_.class_variables) + (count - 1) * kWord;
        id = shape.at<uint32_t>(layout_.shape_parent);
    }
    return 0;
}

std::string Objects::class_name(Memory& memory, Memory& watched, Address klass) {
    Object object(memory, klass);
    if (!object.is(Type::kClass) && !object.is(Type::kModule)) return {};
    Address slot = layout_.class_path != 0 ? klass + layout_.class_path
                                           : find_variable(memory, klass, "__classpath__");
    std::string name = string(watched, watched.word(slot)).value_or("");
    // A class inside one that has no name gets an address for its prefix.
    return name.starts_with("#<") ? "" : name;
}

std::string Objects::owner_prefix(Memory& memory, Memory& watched, Address owner) {
    Object object(memory, owner);
    bool is_singleton = object.is(Type::kClass) && (object.flags() & layout_.singleton_flag) != 0;
    if (is_singleton)
        owner = watched.word(layout_.class_attached != 0
                                 ? owner + layout_.class_attached
                                 : find_variable(memory, owner, "__attached__"));
    std::string name = class_name(memory, watched, owner);
    return name.empty() ? name : name + (is_singleton ? "." : "#");
}

}  // namespace sonde::runtimes::ruby
