#include "profile/symbol_set.hpp"

#include "base/byte_reader.hpp"
#include "base/byte_writer.hpp"

namespace sonde::profile {

void SymbolSet::add(uint64_t address, const Entry& entry, const SymbolSet& from) {
    Entry& copy = entries[address] = entry;
    copy.callee = strings.intern(from.strings[entry.callee]);
    for (Level& level : copy.levels) {
        for (Index* text : {&level.function, &level.function_file, &level.file}) {
            *text = strings.intern(from.strings[*text]);
        }
    }
}

bool SymbolSet::has_lines() const {
    for (const auto& [address, entry] : entries) {
        if (!entry.levels.empty() && entry.levels.back().line != 0) return true;
    }
    return false;
}

Buffer SymbolSet::encode() const {
    Buffer out;
    auto append_texts = [&](const auto& texts) {
        append_uleb(out, texts.size());
        for (const std::string& text : texts) append_block(out, as_bytes(text));
    };
    append_uleb(out, base);
    append_texts(warnings);
    append_texts(strings);
    append_uleb(out, entries.size());
    for (const auto& [address, entry] : entries) {
        for (uint64_t number :
             {address, raw(entry.range.start), entry.range.size, uint64_t{entry.levels.size()}}) {
            append_uleb(out, number);
        }
        for (const Level& level : entry.levels) {
            for (uint32_t number : {level.function, level.function_file, level.file, level.line})
                append_uleb(out, number);
        }
    }
    for (const auto& [address, entry] : entries) {
        if (entry.callee == 0) continue;
        for (uint64_t number : {address, uint64_t{entry.callee}, raw(entry.callee_start)})
            append_uleb(out, number);
    }
    return out;
}

Result<SymbolSet> SymbolSet::decode(Bytes bytes) {
    ByteReader reader(bytes);
    auto repeat = [&](uint64_t limit, auto read_one) {
        uint64_t count = reader.uleb();
        if (count > limit) reader.fail();
        for (; count > 0 && reader.ok(); count--) read_one();
    };
    SymbolSet set;
    set.base = reader.uleb();
    repeat(bytes.size(), [&] { set.warnings.emplace_back(as_text(reader.block())); });
    std::vector<Index> texts;
    repeat(bytes.size(), [&] { texts.push_back(set.strings.intern(as_text(reader.block()))); });
    auto text = [&] {
        uint64_t index = reader.uleb();
        if (index >= texts.size()) reader.fail();
        return reader.ok() ? texts[index] : 0;
    };
    repeat(bytes.size(), [&] {
        Entry& entry = set.entries[reader.uleb()];
        entry = {{ImageAddress{reader.uleb()}, reader.uleb()}, {}};
        repeat(kMaxLevels, [&] {
            entry.levels.push_back({text(), text(), text(), static_cast<uint32_t>(reader.uleb())});
        });
    });
    while (!reader.done()) {
        Entry& entry = set.entries[reader.uleb()];
        entry.callee = text();
        entry.callee_start = ImageAddress{reader.uleb()};
    }
    if (!reader.ok()) return fail("its symbols are malformed");
    return set;
}

}  // namespace sonde::profile
