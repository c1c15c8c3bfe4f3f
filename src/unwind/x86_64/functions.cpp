#include "unwind/x86_64/functions.hpp"

#include <map>

#include "object/elf/go_table.hpp"
#include "object/elf/symbols.hpp"
#include "unwind/x86_64/instruction.hpp"

namespace sonde::unwind::x86_64 {
namespace {

/// The name of the function at each offset in the code, which may be empty.
using FunctionStarts = std::map<uint64_t, std::string_view>;

/// Adds the places that are called, and those whose address is taken.
void add_referenced(Bytes text, FunctionStarts& starts) {
    constexpr uint16_t kLoadAddress = 0x8d;
    for (uint64_t at = 0; at < text.size();) {
        auto code = Instruction::decode(text.subspan(at));
        at += code ? code->size : 1;
        if (!code) continue;
        auto distance = code->is_call() ? code->distance() : std::nullopt;
        if (code->opcode == kLoadAddress && code->rm == Instruction::kRip)
            distance = code->displacement;
        if (distance && at + static_cast<uint64_t>(*distance) < text.size())
            starts.try_emplace(at + static_cast<uint64_t>(*distance));
    }
}

/// The function at the start of `text` ends with the first return or jump that no branch goes past.
uint64_t size_of_function(Bytes text) {
    uint64_t size = 0;
    uint64_t furthest = 0;
    while (auto code = Instruction::decode(text.subspan(size))) {
        size += code->size;
        uint64_t target = size + static_cast<uint64_t>(code->distance().value_or(-1));
        if (!code->is_call() && target < text.size()) furthest = std::max(furthest, target);
        if (code->ends_path() && size > furthest) break;
    }
    return size;
}

}  // namespace

void add_functions_in_code(const object::Elf& elf, object::SymbolTable& symbols) {
    // A recorder's samples queue up meanwhile.
    constexpr uint64_t kLargestText = 4 * kMiB;
    // Complete tables have about an eighth of the code's size.
    constexpr uint64_t kSparseTables = 64;
    const object::Section* section = elf.section(".text");
    if (elf.cpu() != object::Cpu::kAmd64 || section == nullptr ||
        section->range.size > kLargestText || elf.section(".symtab") != nullptr)
        return;
    const uint64_t first = raw(section->range.start);
    FunctionStarts starts;
    for (const object::Symbol& symbol : object::read_unsized_exports(elf, symbols)) {
        if (section->range.contains(symbol.range.start))
            starts[raw(symbol.range.start) - first] = symbol.name;
    }
    const object::Section* tables = elf.section(".eh_frame");
    bool lacks_tables =
        !object::is_go(elf) &&
        (tables == nullptr || tables->range.size < section->range.size / kSparseTables);
    if (starts.empty() && !lacks_tables) return;
    Buffer text = elf.read_or_empty(section->range);
    if (text.size() != section->range.size) return;
    if (lacks_tables) add_referenced(text, starts);
    // These only bound the others.
    for (const object::Symbol& symbol : symbols.symbols()) {
        if (section->range.contains(symbol.range.start))
            starts.try_emplace(raw(symbol.range.start) - first);
    }

    std::vector<object::Symbol> found;
    for (auto next = starts.begin(); next != starts.end();) {
        auto [offset, name] = *next++;
        uint64_t limit = next != starts.end() ? next->first : text.size();
        if (symbols.find(ImageAddress{first + offset})) continue;
        if (uint64_t size = size_of_function(Bytes(text).subspan(offset, limit - offset)))
            found.push_back({name, {ImageAddress{first + offset}, size}});
    }
    symbols.add(std::move(found));
}

}  // namespace sonde::unwind::x86_64
