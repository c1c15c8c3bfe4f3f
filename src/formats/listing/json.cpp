#include "base/json_writer.hpp"
#include "formats/listing/listing.hpp"
#include "formats/listing/sums.hpp"

namespace sonde::formats {

Result<> write_listing_json(const profile::Profile& profile, const profile::Listing& listing,
                            Index metric, Output& output) {
    using profile::Listing;
    ListingSums sums(profile, metric, listing);
    JsonWriter json(output);
    auto address_of = [&](Index instruction) {
        return format("{:#x}", listing.link_address(listing.instructions[instruction].address));
    };
    auto write_cost = [&](const profile::CodeCost& cost) {
        json.key("self").integer(cost.self);
        json.key("calls").integer(cost.calls);
    };
    auto write_place = [&](const Listing::Level& place) {
        json.key("file").text_or_null(listing.strings[place.file]);
        json.key("line").literal(place.line != 0 ? std::to_string(place.line) : "null");
    };
    auto write_instruction = [&](Index row) {
        const Listing::Instruction& instruction = listing.instructions[row];
        json.key("address").text(address_of(row));
        json.key("size").integer(instruction.size);
        json.key("text").text(instruction.text);
        write_cost(sums.instructions[row]);
        json.key("source").array(instruction.levels.size(), [&](size_t i) {
            json.object([&] {
                json.key("function").text_or_null(listing.strings[instruction.levels[i].function]);
                write_place(instruction.levels[i]);
            });
        });
        json.key("jump").text_or_null(instruction.jump != kNone ? address_of(instruction.jump)
                                                                : "");
        json.key("target").text_or_null(listing.strings[instruction.target]);
        json.key("callees").array(sums.callees[row].size(), [&](size_t i) {
            json.object([&] {
                json.key("function").text(profile.function_name(sums.callees[row][i].key));
                json.key("total").integer(sums.callees[row][i].total);
            });
        });
    };
    json.object([&] {
        json.key("function").text(profile.function_name(listing.function));
        json.key("library").text(profile.library_name(listing.function));
        json.key("metric").text(profile.metrics[metric].name);
        json.key("unit").text(profile::Metric::kUnitNames[raw(profile.metrics[metric].unit)]);
        json.key("total").integer(sums.function.total);
        write_cost(sums.code);
        json.key("lines").array(sums.lines.size(), [&](size_t i) {
            json.object([&] {
                write_place(sums.lines[i].place);
                write_cost(sums.lines[i].cost);
            });
        });
        json.key("instructions").array(listing.instructions.size(), [&](size_t i) {
            json.object([&] { write_instruction(static_cast<Index>(i)); });
        });
    });
    SONDE_TRY(json.finish());
    return output.write(as_bytes("\n"));
}

}  // namespace sonde::formats
