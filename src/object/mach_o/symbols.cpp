#include "base/byte_reader.hpp"
#include "object/function_list.hpp"
#include "object/mach_o/mach_o.hpp"

namespace sonde::object {
namespace {

/// Stripping keeps this list, without which a name could reach over functions that have none.
FunctionList read_function_starts(const MachO& file) {
    Extent table = file.tables().function_starts;
    Buffer starts = file.source().read_some(raw(table.start), table.size);
    ByteReader list(starts);
    FunctionList functions;
    for (uint64_t address = 0, step = 0; (step = list.uleb()) != 0;)
        functions[ImageAddress{address += step}];
    return functions;
}

}  // namespace

void MachO::add_function_bounds(SymbolTable& table) const {
    add_listed_functions(read_function_starts(*this), *this, table);
}

void MachO::add_symbols(SymbolTable& table) const {
    constexpr uint8_t kKindBits = 0xee;
    constexpr uint8_t kInSection = 0x0e;
    FunctionList functions = read_function_starts(*this);
    Buffer symbols = source_->read_some(raw(tables_.symbols.start), tables_.symbols.size);
    // The libraries of the shared cache share one large table of names, so each is read singly.
    constexpr uint64_t kUsualName = 256;
    uint64_t names_start = raw(tables_.names.start);
    uint64_t names_size = tables_.names.size;
    bool reads_singly = names_size > symbols.size() / 16 * kUsualName;
    Buffer names = reads_singly ? Buffer() : source_->read_some(names_start, names_size);
    auto read_name = [&](uint64_t offset) {
        if (!reads_singly) return name_at(names, offset, kMaxNameSize);
        for (uint64_t size : {kUsualName, uint64_t{kMaxNameSize}}) {
            names = source_->read_some(names_start + offset,
                                       std::min(size, names_size - std::min(offset, names_size)));
            if (std::ranges::count(names, 0) != 0) break;
        }
        return string_at(names, 0);
    };
    for (ByteReader reader(symbols); !reader.done();) {
        auto name_offset = reader.read<uint32_t>();
        uint8_t type = reader.read<std::array<uint8_t, 4>>()[0];
        ImageAddress address = from_link_address(reader.read<uint64_t>());
        if ((type & kKindBits) != kInSection) continue;
        std::string_view name = read_name(name_offset);
        if (name.starts_with("ltmp") || name == "<redacted>") continue;
        if (std::string& known = functions[address].name; known.empty())
            known = name.substr(name.starts_with('_') ? 1 : 0);
    }
    add_listed_functions(functions, *this, table);
}

}  // namespace sonde::object
