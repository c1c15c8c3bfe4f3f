#include "formats/html/assembly.hpp"

#include "formats/html/columns.hpp"
#include "formats/text/names/names.hpp"

namespace sonde::formats::html {
namespace {

using profile::Listing;

/// What it calls or jumps to, and what inlined code it belongs to.
std::string remark_on(const Listing& listing, size_t row, std::span<const std::string> names) {
    const Listing::Instruction& instruction = listing.instructions[row];
    std::string remark;
    if (instruction.jump != kNone && instruction.jump <= row) remark = "(back) ";
    if (instruction.jump == kNone && instruction.target != 0) {
        uint64_t offset = instruction.target_offset;
        remark = format("<{}{}> ", names[instruction.target],
                        offset != 0 ? format("+{:#x}", offset) : "");
    }
    if (instruction.levels.size() > 1)
        remark += format("in {}", names[instruction.levels.back().function]);
    return printable(trimmed(remark));
}

}  // namespace

void write_listing(const profile::Profile& profile, const Listing& listing,
                   const Interned<Index>& frames, const Interned<Index>& files, JsonWriter& json) {
    const std::vector<Listing::Instruction>& rows = listing.instructions;
    std::vector<std::string> names =
        short_names(std::vector<std::string_view>(listing.strings.begin(), listing.strings.end()));
    json.key("instructions").array(rows.size(), [&](size_t row) {
        const Listing::Level& own = rows[row].levels[0];
        Index file = files.find(profile.strings.find(listing.strings[own.file]));
        json.array(1, [&](size_t) {
            json.text(format("{:x}", listing.link_address(rows[row].address)));
            json.text(printable(rows[row].text));
            json.text(remark_on(listing, row, names));
            json.text(file != kNone && own.line != 0 ? format("{}:{}", file, own.line) : "");
        });
    });
    json.key("parts").array(listing.parts.size(), [&](size_t i) {
        const Listing::Part& part = listing.parts[i];
        auto first =
            std::ranges::lower_bound(rows, part.range.start, {}, &Listing::Instruction::address);
        json.array(1, [&](size_t) {
            json.integer(first - rows.begin());
            json.text(printable(names[part.host]));
        });
    });

    std::vector<std::pair<Index, Index>> places;
    for (Index frame = 0; frame < frames.size(); frame++) {
        if (frames[frame] == kNone) continue;
        Index row = listing.instruction_of(profile, profile.frames[frames[frame]]);
        if (row != kNone) places.emplace_back(frame, row);
    }
    write_column(json.key("frames"), places.size(), [&](size_t i) { return places[i].first; });
    write_column(json.key("rows"), places.size(), [&](size_t i) { return places[i].second; });
}

}  // namespace sonde::formats::html
