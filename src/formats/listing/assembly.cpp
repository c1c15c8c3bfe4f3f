#include "formats/listing/assembly.hpp"

namespace sonde::formats {
namespace {

using profile::Listing;

constexpr size_t kInstructionWidth = 44;
constexpr size_t kNarrowestForTwoColumns = 120;
/// A function with no more instructions is shown whole.
constexpr size_t kMostShownWhole = 150;
/// How many instructions are shown on each side of a costly one.
constexpr size_t kContext = 6;

/// Instructions that take one row: a single one, or a run of those that are left out.
struct Row {
    Index first = 0;
    Index count = 0;
    Index part = 0;
};

std::vector<Row> make_rows(const ListingPage& page, const CostTable& table) {
    const Listing& listing = page.listing;
    size_t count = listing.instructions.size();
    std::vector<bool> is_shown(count, count <= kMostShownWhole);
    for (size_t i = 0; i < count; i++) {
        if (!table.is_significant(page.sums.instructions[i])) continue;
        for (size_t near = i - std::min(i, kContext); near <= i + kContext && near < count; near++)
            is_shown[near] = true;
    }
    std::vector<Row> rows;
    Index part = 0;
    for (Index i = 0; i < count; i++) {
        while (part + 1 < listing.parts.size() &&
               listing.parts[part + 1].range.start <= listing.instructions[i].address)
            part++;
        if (i == 0 || is_shown[i] || is_shown[i - 1] || rows.back().part != part)
            rows.push_back({i, 0, part});
        rows.back().count++;
    }
    return rows;
}

class AssemblyWriter {
public:
    AssemblyWriter(const ListingPage& page, CostTable& table)
        : page_(page),
          listing_(page.listing),
          table_(table),
          is_wide_(page.options.width == 0 || page.options.width >= kNarrowestForTwoColumns),
          address_width_(std::max<size_t>(address_of(listing_.instructions.back()).size(), 7)),
          is_jump_target_(listing_.instructions.size()) {
        for (const Listing::Instruction& instruction : listing_.instructions) {
            if (instruction.jump != kNone) is_jump_target_[instruction.jump] = true;
        }
    }

    void write() {
        std::vector<Row> rows = make_rows(page_, table_);
        std::vector<Index> groups;
        for (Index i = 0; i < rows.size(); i++) groups.insert(groups.end(), rows[i].count, i);
        auto costs = group_costs(page_.profile, page_.options.metric, listing_, groups);
        std::string heading = format("{:>{}}   Instruction", "Address", address_width_);
        table_.heading(is_wide_ && has_lines_ ? padded(heading, source_column()) + "Source"
                                              : heading);
        for (size_t i = 0; i < rows.size(); i++) {
            if (i == 0 || rows[i].part != rows[i - 1].part) begin_part(rows[i].part);
            if (rows[i].count == 1) {
                write_instruction(rows[i].first, costs[i]);
            } else {
                write_gap(costs[i], counted(rows[i].count, "instruction"));
            }
        }
    }

private:
    std::string address_of(const Listing::Instruction& instruction) const {
        return format("{:x}", listing_.link_address(instruction.address));
    }
    size_t source_column() const { return address_width_ + 3 + kInstructionWidth + 2; }

    void begin_part(Index part) {
        previous_ = nullptr;
        Index host = listing_.parts[part].host;
        if (host == 0 && listing_.parts.size() == 1) return;
        if (part != 0) table_.line("");
        table_.row({}, host != 0 ? "Inlined into " + page_.labels.name(host)
                                 : format("Its code at {:x}",
                                          listing_.link_address(listing_.parts[part].range.start)));
    }

    void write_gap(profile::CodeCost cost, std::string_view what) {
        table_.row(cost, "", format("{:>{}}   {}", "...", address_width_, what));
        previous_ = nullptr;
    }

    void write_instruction(Index row, profile::CodeCost cost) {
        const Listing::Instruction& instruction = listing_.instructions[row];
        if (previous_ != nullptr &&
            raw(previous_->address) + previous_->size != raw(instruction.address))
            write_gap({}, "other code");
        std::string text = format("{:>{}} {} {}{}", address_of(instruction), address_width_,
                                  is_jump_target_[row] ? '>' : ' ', printable(instruction.text),
                                  destination_of(row));
        std::vector<std::string> sources = new_sources(instruction);
        std::string beside;
        if (is_wide_ && !sources.empty()) {
            beside = std::move(sources.back());
            sources.pop_back();
        }
        for (const std::string& source : sources)
            table_.row({}, "", std::string(is_wide_ ? source_column() : 0, ' ') + source);
        table_.row(cost, padded(text + "  ", source_column()), beside);
        write_callees(row);
        previous_ = &instruction;
    }

    std::string destination_of(Index row) const {
        const Listing::Instruction& instruction = listing_.instructions[row];
        if (instruction.jump != kNone) return instruction.jump <= row ? " (back)" : "";
        if (instruction.target == 0) return "";
        return format(
            " <{}{}>", page_.labels.name(instruction.target),
            instruction.target_offset != 0 ? format("+{:#x}", instruction.target_offset) : "");
    }

    /// The function's own line, and the innermost line of inlined code, where they have changed.
    std::vector<std::string> new_sources(const Listing::Instruction& instruction) const {
        auto text_of = [&](const Listing::Level& level) {
            std::string line = page_.labels.source_line(level);
            return page_.labels.place(level) + (line.empty() ? "" : format("  {}", trimmed(line)));
        };
        const std::vector<Listing::Level>& levels = instruction.levels;
        if (!has_lines_ || (previous_ != nullptr && previous_->levels == levels)) return {};
        std::vector<std::string> sources;
        if (previous_ == nullptr || previous_->levels[0] != levels[0] || levels.size() == 1)
            sources.push_back(text_of(levels[0]));
        if (levels.size() > 1)
            sources.push_back(format("  {}  (in {})", text_of(levels.back()),
                                     page_.labels.name(levels.back().function)));
        return sources;
    }

    /// Where the samples show more than the instruction does, as for a call through a pointer.
    void write_callees(Index row) {
        constexpr size_t kMostCallees = 5;
        const std::vector<profile::Cost>& callees = page_.sums.callees[row];
        std::string_view target = listing_.strings[listing_.instructions[row].target];
        if (callees.size() == 1 &&
            page_.profile.function_name(callees[0].key) == target.substr(0, target.find("@plt")))
            return;
        auto total = static_cast<double>(page_.sums.function.total);
        for (size_t i = 0; i < callees.size(); i++) {
            bool is_last = i == kMostCallees || !table_.is_significant({0, callees[i].total});
            if (is_last && i == 0) return;
            std::string text = is_last ? "and " + counted(callees.size() - i, "more function")
                                       : format("{:.1f}% in {}",
                                                100 * static_cast<double>(callees[i].total) / total,
                                                page_.labels.function(callees[i].key));
            table_.row({}, std::string(address_width_ + 5, ' ') + text);
            if (is_last) return;
        }
    }

    const ListingPage& page_;
    const Listing& listing_;
    CostTable& table_;
    bool is_wide_;
    bool has_lines_ = listing_.has_lines();
    size_t address_width_;
    std::vector<bool> is_jump_target_;
    /// The instruction in the row above, if that row has one.
    const Listing::Instruction* previous_ = nullptr;
};

}  // namespace

void write_assembly(const ListingPage& page, CostTable& table) {
    AssemblyWriter(page, table).write();
}

}  // namespace sonde::formats
