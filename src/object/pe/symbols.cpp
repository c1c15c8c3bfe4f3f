#include "base/byte_reader.hpp"
#include "object/function_list.hpp"
#include "object/pe/pe.hpp"

namespace sonde::object {
namespace {

/// Finds the function that an x86-64 exception entry belongs to. An entry that is chained to
/// another describes a further part of the other's function.
class Chains {
public:
    Chains(const Pe& file, Bytes table) {
        constexpr uint64_t kLargestInfo = 4 + 256 * 2 + 12;
        uint64_t last = 0;
        for (ByteReader reader(table); !reader.done();) {
            uint64_t info = reader.read<std::array<uint32_t, 3>>()[2];
            if (info == 0 || (info & 1) != 0) continue;
            first_ = std::min(first_, info);
            last = std::max(last, info);
        }
        if (last != 0)
            infos_ = file.read_or_empty({ImageAddress{first_}, last - first_ + kLargestInfo});
    }

    uint32_t home_of(std::array<uint32_t, 3> entry) const {
        constexpr int kLongestChain = 32;
        constexpr uint8_t kChained = 4 << 3;
        for (int link = 0; link < kLongestChain && (entry[2] & 1) == 0; link++) {
            ByteReader reader(infos_);
            reader.seek(entry[2] - first_);
            auto [flags, prologue_size, count, frame] = reader.read<std::array<uint8_t, 4>>();
            reader.take((count + 1) / 2 * 4);
            auto next = reader.read<std::array<uint32_t, 3>>();
            if ((flags & kChained) == 0 || !reader.ok()) break;
            entry = next;
        }
        return entry[0];
    }

private:
    uint64_t first_ = UINT64_MAX;
    Buffer infos_;
};

void add_amd64_bounds(const Pe& file, Bytes table, FunctionList& functions) {
    Chains chains(file, table);
    for (ByteReader reader(table); !reader.done();) {
        auto entry = reader.read<std::array<uint32_t, 3>>();
        auto [start, end, info] = entry;
        if (end <= start) continue;
        ImageAddress home{chains.home_of(entry)};
        auto whole = raw(home) < start ? functions.find(home) : functions.end();
        if (whole != functions.end() && start <= raw(home) + whole->second.size) {
            whole->second.size = std::max(whole->second.size, end - raw(home));
        } else {
            functions[ImageAddress{start}] = {
                end - start, {}, raw(home) != start ? home : ImageAddress{}};
        }
    }
}

void add_bounds(const Pe& file, FunctionList& functions) {
    Buffer table = file.read_or_empty(file.tables().functions);
    if (file.cpu() == Cpu::kAmd64) return add_amd64_bounds(file, table, functions);
    for (ByteReader reader(table); !reader.done();) {
        auto [start, second] = reader.read<std::array<uint32_t, 2>>();
        uint64_t words =
            (second & 3) != 0
                ? second >> 2 & 0x7ff
                : ByteReader(file.read_or_empty({ImageAddress{second}, 4})).read<uint32_t>() &
                      0x3ffff;
        if (words != 0) functions[ImageAddress{start}].size = words * 4;
    }
}

/// The next export may be many functions away, so only one with known bounds is of use.
void add_exports(const Pe& file, FunctionList& functions) {
    ImageRange exports = file.tables().exports;
    Buffer table = file.read_or_empty(exports);
    auto word_at = [&]<class Word>(uint64_t address, Word) {
        ByteReader reader(table);
        reader.seek(address - raw(exports.start));
        return reader.read<Word>();
    };
    ByteReader header(table);
    header.take(24);
    auto [count, addresses, names, ordinals] = header.read<std::array<uint32_t, 4>>();
    for (uint64_t i = 0; i < count && i < table.size() / 4; i++) {
        uint64_t ordinal = word_at(ordinals + 2 * i, uint16_t{});
        auto function = functions.find(ImageAddress{word_at(addresses + 4 * ordinal, uint32_t{})});
        uint64_t name = word_at(names + 4 * i, uint32_t{}) - raw(exports.start);
        if (function != functions.end() && function->second.name.empty())
            function->second.name = name_at(table, name, kMaxNameSize);
    }
}

/// MinGW keeps a COFF symbol for every function.
void add_coff_symbols(const Pe& file, FunctionList& functions) {
    constexpr uint16_t kFunction = 0x20;
    const Pe::Tables& tables = file.tables();
    Buffer symbols = file.source().read_some(raw(tables.symbols.start), tables.symbols.size);
    Buffer names = file.source().read_some(raw(tables.names.start), tables.names.size);
    for (ByteReader reader(symbols); !reader.done();) {
        Bytes name = reader.take(8);
        auto value = reader.read<uint32_t>();
        auto [section, type] = reader.read<std::array<uint16_t, 2>>();
        auto [storage, extras] = reader.read<std::array<uint8_t, 2>>();
        reader.take(extras * kCoffSymbolSize);
        if (!reader.ok() || type != kFunction || section == 0 || section > file.segments().size())
            continue;
        auto [zeros, place] = ByteReader(name).read<std::array<uint32_t, 2>>();
        std::string_view text = zeros == 0 ? name_at(names, place, kMaxNameSize)
                                           : as_text(name).substr(0, as_text(name).find('\0'));
        if (file.cpu() == Cpu::kI386 && text.starts_with('_')) text.remove_prefix(1);
        std::string& known =
            functions[ImageAddress{raw(file.segments()[section - 1].range.start) + value}].name;
        if (known.empty()) known = text;
    }
}

}  // namespace

void Pe::add_symbols(SymbolTable& table) const {
    FunctionList functions;
    add_bounds(*this, functions);
    add_coff_symbols(*this, functions);
    add_exports(*this, functions);
    for (auto& [start, function] : functions) {
        if (function.parent == ImageAddress{} || !function.name.empty()) continue;
        if (auto whole = functions.find(function.parent); whole != functions.end())
            function.name = whole->second.name;
    }
    add_listed_functions(functions, *this, table);
}

}  // namespace sonde::object
