#include "unwind/table.hpp"

#include <algorithm>

#include "base/byte_writer.hpp"

namespace sonde::unwind {
namespace {

constexpr auto kStart = [](const auto& function) { return uint64_t{function.link.start}; };

std::optional<EhFrameHeader> read_header(const object::Elf& elf) {
    auto segment =
        std::ranges::find(elf.segments(), object::Segment::kEhFrameHeader, &object::Segment::type);
    if (segment == elf.segments().end()) return std::nullopt;
    auto bytes = elf.read(segment->range);
    if (!bytes) return std::nullopt;
    return parse_eh_frame_header(
        {CfiSection::Flavor::kEhFrame, *std::move(bytes), segment->range.start, elf.image_base()});
}

/// Leaves expressions where they are in the section.
struct LastRow final : RowSink {
    explicit LastRow(Bytes section)
        : recipe{.basis = Recipe::Basis::kTable, .expressions = section} {}
    void add_row(uint64_t /*offset*/, const Rule& rule) override { recipe.rule = rule; }
    int64_t add_expression(Bytes block) override {
        return block.data() - recipe.expressions.data();
    }

    Recipe recipe;
};

}  // namespace

size_t hash_value(const Rule& rule) {
    size_t hash = hash_of(rule.cfa_register, rule.cfa_value);
    for (Location location : rule.registers) hash = hash * 31 + hash_value(location);
    return hash;
}

void Table::add(const object::Elf& elf) {
    add_eh_frame(elf);
    if (const object::Section* section = elf.section(".debug_frame")) {
        auto bytes = elf.read(*section);
        if (bytes)
            add({CfiSection::Flavor::kDebugFrame, *std::move(bytes), {}, elf.image_base()}, {});
    }
}

void Table::add_eh_frame(const object::Elf& elf) {
    const object::Section* section = elf.section(".eh_frame");
    // Where there are sections and this one is absent, as in a debug file, the segment is empty
    // too.
    if (section == nullptr && !elf.sections().empty()) return;
    EhFrameHeader header = read_header(elf).value_or(EhFrameHeader{});
    if (section != nullptr && header.eh_frame != section->range.start) {
        header = {section->range.start, {}};
    }
    if (header.eh_frame == ImageAddress{}) return;
    auto bytes = section != nullptr ? elf.read(*section) : elf.read({header.eh_frame, UINT64_MAX});
    if (!bytes) return;
    add({CfiSection::Flavor::kEhFrame, *std::move(bytes), header.eh_frame, elf.image_base()},
        std::move(header.functions));
}

void Table::add(CfiSection section, std::vector<FdeLink> functions) {
    if (functions.empty()) functions = scan_functions(section);
    if (!std::ranges::is_sorted(functions, {}, &FdeLink::start)) {
        std::ranges::sort(functions, {}, &FdeLink::start);
    }
    Part& part = parts_.emplace_back(Part{std::move(section), {}});
    part.functions.reserve(functions.size());
    for (FdeLink link : functions) part.functions.push_back({link});
}

void Table::forget_compiled() {
    for (Part& part : parts_) {
        for (Function& function : part.functions) function.first_row = kNone;
    }
    rows_ = {};
    rules_ = {};
    expressions_ = {};
    expression_offsets_ = {};
}

void Table::compile(const Fde& fde) {
    uint64_t cost = fde.initial_instructions.size() + fde.instructions.size();
    if (cost > credit_) return add_row(0, Rule{.cfa = Rule::Cfa::kInvalid});
    credit_ -= cost;
    run_instructions(fde, *this);
}

const Table::Function* Table::compiled_at(ImageAddress address) {
    // A hostile table compiles to a hundred times its size.
    constexpr uint64_t kLargestCompiled = 32 * kMiB;
    if (rows_.size() * sizeof(Row) + rules_.size() * sizeof(Rule) + expressions_.size() >
        kLargestCompiled)
        forget_compiled();
    credit_ = std::min(credit_ + kCreditPerLookup, kMostCredit);
    for (Part& part : parts_) {
        auto after = std::ranges::upper_bound(part.functions, raw(address), {}, kStart);
        if (after == part.functions.begin()) continue;
        Function& function = *(after - 1);
        if (function.first_row == kNone) {
            function.first_row = next_index(rows_);
            auto fde = parse_fde(part.section, function.link.offset);
            if (fde && raw(fde->range.start) == function.link.start) {
                function.size = static_cast<uint32_t>(fde->range.size);
                compile(*fde);
            }
            function.row_count = next_index(rows_) - function.first_row;
        }
        if (raw(address) - function.link.start < function.size) return &function;
    }
    return nullptr;
}

const Rule* Table::find(ImageAddress address) {
    const Function* function = compiled_at(address);
    if (function == nullptr) return nullptr;
    // A function with a size has a row at offset 0.
    auto rows = std::span(rows_).subspan(function->first_row, function->row_count);
    auto after =
        std::ranges::upper_bound(rows, raw(address) - function->link.start, {}, &Row::offset);
    return &rules_[(after - 1)->rule];
}

std::optional<Recipe> Table::interpret(ImageAddress address) const noexcept {
    for (const Part& part : parts_) {
        auto after = std::ranges::upper_bound(part.functions, raw(address), {}, kStart);
        if (after == part.functions.begin()) continue;
        FdeLink link = (after - 1)->link;
        auto fde = parse_fde(part.section, link.offset);
        if (!fde || raw(fde->range.start) != link.start || !fde->range.contains(address)) continue;
        // The last row of a function that ends just after the address is the one that holds there.
        fde->range.size = raw(address) - link.start + 1;
        LastRow sink(part.section.bytes);
        run_instructions(*fde, sink);
        return sink.recipe;
    }
    return std::nullopt;
}

std::optional<ImageRange> Table::function_at(ImageAddress address) {
    const Function* function = compiled_at(address);
    if (function == nullptr) return std::nullopt;
    return ImageRange{ImageAddress{function->link.start}, function->size};
}

bool Table::has_function_in(ImageRange range) const {
    return std::ranges::any_of(parts_, [&](const Part& part) {
        auto next = std::ranges::lower_bound(part.functions, raw(range.start), {}, kStart);
        return next != part.functions.end() && range.contains(ImageAddress{next->link.start});
    });
}

void Table::add_row(uint64_t offset, const Rule& rule) {
    rows_.push_back({static_cast<uint32_t>(offset), rules_.intern(rule)});
}

int64_t Table::add_expression(Bytes block) {
    auto [entry, added] =
        expression_offsets_.try_emplace(std::string(as_text(block)), std::ssize(expressions_));
    if (added) append(expressions_, block);
    return entry->second;
}

}  // namespace sonde::unwind
