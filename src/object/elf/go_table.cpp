#include "object/elf/go_table.hpp"

#include "base/byte_reader.hpp"

namespace sonde::object {
namespace {

/// Go's names are shorter, but for a few instances of generic functions.
constexpr size_t kLongestGoName = 16 * kKiB;

/// The first words of the runtime's `moduledata`, which says where the linker has put each part.
using ModuleData = std::array<uint64_t, 41>;

/// The content of `section` as the loader would leave it at the address for which it is linked.
Buffer read_relocated(const Elf& elf, const Section& section) {
    auto bytes = elf.read(section);
    if (!bytes || bytes->size() < sizeof(uint64_t)) return {};
    const Section* listed = elf.section(".rela.dyn");
    if (listed == nullptr) listed = elf.section(".rela");
    auto relocations = listed != nullptr ? elf.read(*listed) : Result<Buffer>(Buffer());
    for (ByteReader reader(relocations ? Bytes(*relocations) : Bytes()); !reader.done();) {
        auto [place, kind, addend] = reader.read<std::array<uint64_t, 3>>();
        uint64_t offset = raw(elf.from_link_address(place)) - raw(section.range.start);
        bool names_symbol = kind >> 32 != 0;
        if (!names_symbol && offset <= bytes->size() - sizeof addend)
            std::memcpy(&(*bytes)[offset], &addend, sizeof addend);
    }
    return *std::move(bytes);
}

/// It starts with the addresses of the table and of the table's names.
std::optional<ModuleData> find_module_data(const Elf& elf, uint64_t table, uint64_t names) {
    const Section* section = elf.section(".go.module");
    if (section == nullptr) section = elf.section(".noptrdata");
    if (section == nullptr) return std::nullopt;
    Buffer bytes = read_relocated(elf, *section);
    for (size_t at = 0; at + sizeof(ModuleData) <= bytes.size(); at += sizeof(uint64_t)) {
        ByteReader reader(Bytes(bytes).subspan(at));
        if (reader.read<uint64_t>() == table && reader.read<uint64_t>() == names)
            return ByteReader(Bytes(bytes).subspan(at)).read<ModuleData>();
    }
    return std::nullopt;
}

const Section* own_section(const Elf& elf) {
    const Section* section = elf.section(".gopclntab");
    return section != nullptr ? section : elf.section(".data.rel.ro.gopclntab");
}

}  // namespace

bool is_go(const Elf& elf) {
    return own_section(elf) != nullptr || elf.section(".go.buildinfo") != nullptr;
}

std::optional<GoTable> GoTable::read(const Elf& elf) {
    if (!is_go(elf) || !elf.is_64_bit()) return std::nullopt;
    // The system's linker may have merged it into another section.
    const Section* section = own_section(elf);
    if (section == nullptr) section = elf.section(".data.rel.ro");
    auto bytes = section != nullptr ? elf.read(*section) : Result<Buffer>(Buffer());
    if (!bytes) return std::nullopt;
    GoTable table;
    table.bytes_ = *std::move(bytes);
    // The end of the magic number, two zeros, and the sizes of an instruction and of a pointer.
    constexpr size_t kSignatureSize = 7;
    std::string_view signature(
        elf.cpu() == Cpu::kArm64 ? "\xff\xff\xff\0\0\4\10" : "\xff\xff\xff\0\0\1\10",
        kSignatureSize);
    constexpr int kMaxCandidates = 8;
    size_t at = 0;
    for (int i = 0; i < kMaxCandidates; i++) {
        at = as_text(table.bytes_).find(signature, at + 1);
        if (at == std::string_view::npos) break;
        if (table.parse_header(elf, at - 1, elf.image_base() + raw(section->range.start) + at - 1))
            return table;
    }
    return std::nullopt;
}

bool GoTable::parse_header(const Elf& elf, size_t offset, uint64_t link_address) {
    ByteReader header(part(offset));
    format_ = header.read<Format>();
    if (format_ != Format::kGo116 && format_ != Format::kGo118 && format_ != Format::kGo120)
        return false;
    instruction_size_ = header.read<std::array<uint8_t, 4>>()[2];
    function_count_ = header.read<uint64_t>();
    header.read<uint64_t>();  // The number of files.
    uint64_t text = format_ != Format::kGo116 ? header.read<uint64_t>() : 0;
    for (uint64_t* start : {&names_, &units_, &files_, &values_, &functions_}) {
        auto distance = header.read<uint64_t>();
        if (distance > bytes_.size() - offset) return false;
        *start = offset + distance;
    }
    if (!header.ok() || function_count_ > part(functions_).size() / 8) return false;

    // Go 1.16 has whole addresses. Later ones count from the start of Go's own code, which C code
    // can precede. The header lacks that in position-independent programs, and since Go 1.26.
    if (format_ != Format::kGo116) {
        constexpr size_t kText = 22;
        const size_t function_data = format_ == Format::kGo118 ? 38 : 40;
        if (auto module = find_module_data(elf, link_address, link_address + names_ - offset)) {
            text = (*module)[kText];
            function_data_ = elf.from_link_address((*module)[function_data]);
        }
        // A copy of the name tables may lack the module's data. Without .init, there is no C code.
        const Section* code = elf.code_section_at(elf.entry().value_or(ImageAddress{}));
        if (text == 0 && code != nullptr &&
            std::ranges::count(elf.sections(), ".init", &Section::name) == 0)
            text = elf.image_base() + raw(code->range.start);
        if (text == 0) return false;
    }
    text_ = elf.from_link_address(text);
    auto first = function(0);
    return first && elf.code_section_at(first->range.start) != nullptr;
}

/// The list has the start of each function and the offset of its description, and then the end of
/// the last function.
uint64_t GoTable::list_word(uint64_t index) const noexcept {
    ByteReader reader(part(functions_));
    bool is_wide = format_ == Format::kGo116;
    reader.seek(index * (is_wide ? 8 : 4));
    return is_wide ? reader.read<uint64_t>() : reader.read<uint32_t>();
}

std::optional<GoTable::Function> GoTable::function(uint64_t index) const noexcept {
    constexpr uint8_t kWritesStackPointer = 2;
    constexpr uint32_t kInlineIndexList = 2;
    constexpr uint32_t kInlineTreeData = 3;
    uint64_t start = list_word(2 * index);
    uint64_t end = list_word(2 * index + 2);
    ByteReader reader(part(functions_));
    reader.seek(list_word(2 * index + 1));
    uint64_t stated = format_ == Format::kGo116 ? reader.read<uint64_t>() : reader.read<uint32_t>();
    auto [name, arguments, defer, frame_sizes, files, lines, list_count, first_file] =
        reader.read<std::array<uint32_t, 8>>();
    if (format_ == Format::kGo120) reader.read<uint32_t>();  // The first line.
    auto [id, flags, padding, data_count] = reader.read<std::array<uint8_t, 4>>();
    if (!reader.ok() || index >= function_count_ || stated != start || end < start)
        return std::nullopt;
    Function found{.name = name_at(part(names_), name, kLongestGoName),
                   .range = {ImageAddress{raw(text_) + start}, end - start},
                   .writes_stack_pointer = (flags & kWritesStackPointer) != 0,
                   .frame_sizes = frame_sizes,
                   .files = files,
                   .lines = lines,
                   .first_file = first_file};
    // The offsets of more lists follow, and then those of the function's data.
    auto offset_at = [&reader, first = reader.position()](uint64_t number) {
        reader.seek(first + number * sizeof(uint32_t));
        return reader.read<uint32_t>();
    };
    if (list_count > kInlineIndexList) found.inlined_calls = offset_at(kInlineIndexList);
    if (function_data_ && data_count > kInlineTreeData) {
        uint32_t tree = offset_at(uint64_t{list_count} + kInlineTreeData);
        if (reader.ok() && tree != UINT32_MAX)
            found.inline_tree = ImageAddress{raw(*function_data_) + tree};
    }
    return found;
}

std::optional<GoTable::Function> GoTable::function_at(ImageAddress address) const noexcept {
    uint64_t wanted = raw(address) - raw(text_);
    uint64_t low = 0;
    for (uint64_t high = function_count_; high - low > 1;) {
        uint64_t middle = low + (high - low) / 2;
        (list_word(2 * middle) <= wanted ? low : high) = middle;
    }
    auto found = function(low);
    return found && found->range.contains(address) ? found : std::nullopt;
}

void GoTable::add_symbols(const Elf& elf, SymbolTable& symbols) {
    auto table = read(elf);
    if (!table) return;
    std::vector<Symbol> found;
    // In a hostile table, all functions can share one long name.
    uint64_t name_budget = 8 * table->bytes_.size();
    for (uint64_t index = 0; auto function = table->function(index); index++) {
        uint64_t cost = function->name.empty() ? kLongestGoName : function->name.size();
        if (cost > name_budget) break;
        name_budget -= cost;
        if (!function->name.empty() && function->range.size != 0)
            found.push_back({function->name, function->range});
    }
    symbols.keep(std::move(table->bytes_));
    symbols.add(std::move(found));
}

/// A list holds pairs: a change of the value, with its sign in the lowest bit, and the number of
/// instructions for which the new value holds. The value starts at -1.
std::optional<int32_t> GoTable::value_at(uint32_t list, const Function& function,
                                         ImageAddress address) const noexcept {
    constexpr int kMostPairs = 1 << 17;
    if (list == 0) return std::nullopt;
    ByteReader reader(part(values_));
    reader.seek(list);
    uint32_t value = UINT32_MAX;
    uint64_t end = raw(function.range.start);
    for (int pair = 0; pair < kMostPairs; pair++) {
        auto change = static_cast<uint32_t>(reader.uleb());
        if (change == 0 && pair != 0) break;
        value += change % 2 != 0 ? ~(change / 2) : change / 2;
        end += reader.uleb() * instruction_size_;
        if (!reader.ok()) break;
        if (raw(address) < end)
            return value <= INT32_MAX ? std::optional(static_cast<int32_t>(value)) : std::nullopt;
    }
    return std::nullopt;
}

std::string_view GoTable::file_at(const Function& function, ImageAddress address) const {
    auto number = value_at(function.files, function, address);
    if (!number) return {};
    ByteReader reader(part(units_));
    reader.seek((uint64_t{function.first_file} + static_cast<uint64_t>(*number)) * 4);
    auto offset = reader.read<uint32_t>();
    return reader.ok() ? name_at(part(files_), offset, kLongestGoName) : "";
}

std::vector<GoTable::Position> GoTable::positions_at(ImageAddress address, const Elf& elf) const {
    constexpr size_t kMostInlined = 256;
    // An inlined call has the callee's name, and then an instruction whose line is that of the
    // call.
    const uint64_t call_size = format_ == Format::kGo120 ? 16 : 20;
    const uint64_t name_offset = format_ == Format::kGo120 ? 4 : 12;
    auto outermost = function_at(address);
    std::vector<Position> positions;
    while (outermost && outermost->range.contains(address) && positions.size() < kMostInlined) {
        auto line = value_at(outermost->lines, *outermost, address);
        if (!line) break;
        Position& position = positions.emplace_back(
            Position{outermost->name, file_at(*outermost, address), static_cast<uint32_t>(*line)});
        auto index = value_at(outermost->inlined_calls, *outermost, address);
        if (!index) return {positions.rbegin(), positions.rend()};
        if (!outermost->inline_tree) break;
        uint64_t call = raw(*outermost->inline_tree) + static_cast<uint64_t>(*index) * call_size;
        Buffer bytes = elf.read_or_empty({ImageAddress{call + name_offset}, 8});
        ByteReader reader(bytes);
        position.function = name_at(part(names_), reader.read<uint32_t>(), kLongestGoName);
        address = ImageAddress{raw(outermost->range.start) + reader.read<uint32_t>()};
        if (!reader.ok() || position.function.empty()) break;
    }
    return {};
}

}  // namespace sonde::object
