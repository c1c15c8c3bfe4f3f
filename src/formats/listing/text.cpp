#include "formats/listing/assembly.hpp"
#include "formats/listing/listing.hpp"
#include "formats/text/page.hpp"

namespace sonde::formats {
namespace {

void write_totals(const ListingPage& page, CostTable& table) {
    const profile::Metric& metric = page.profile.metrics[page.options.metric];
    const ListingSums& sums = page.sums;
    int64_t whole = 0;
    for (const profile::Thread& thread : page.profile.threads)
        whole += thread_weight(thread, page.options.metric);
    Index function = page.listing.function;
    table.line(format("{}  {}", styled(page.options, kBold, page.labels.function(function)),
                      printable(page.profile.library_name(function))));
    std::string parts;
    auto add = [&](int64_t amount, std::string_view where) {
        if (amount > 0)
            parts += format("{} {} {}", parts.empty() ? ":" : ",", metric.text(amount), where);
    };
    add(std::min(sums.function.self, sums.code.self), "in its own code");
    add(sums.code.self - sums.function.self, "in inlined code");
    add(sums.code.calls, "in calls");
    add(sums.function.total - sums.code.total(), "at addresses that are not known");
    table.line(format("{} ({:.1f}% of the profile){}", metric.text(sums.function.total),
                      100 * static_cast<double>(sums.function.total) / static_cast<double>(whole),
                      parts));
}

/// The function's own lines, each with all that was inlined there.
void write_source_lines(const ListingPage& page, CostTable& table) {
    std::vector<ListingSums::Line> lines = page.sums.lines;
    std::erase_if(lines, [](const ListingSums::Line& line) { return line.cost.total() == 0; });
    size_t cheap = std::erase_if(
        lines, [&](const ListingSums::Line& line) { return !table.is_significant(line.cost); });
    size_t width = 0;
    size_t indent = SIZE_MAX;
    for (const ListingSums::Line& line : lines) {
        width = std::max(width, page.labels.place(line.place).size() + 2);
        indent = std::min(indent, page.labels.source_line(line.place).find_first_not_of(' '));
    }
    table.heading("Line");
    for (const ListingSums::Line& line : lines)
        table.row(line.cost, padded(page.labels.place(line.place), width) +
                                 page.labels.source_line(line.place).erase(0, indent));
    if (cheap != 0) table.row({}, "", "and " + counted(cheap, "more line"));
}

}  // namespace

Result<> write_listing(const profile::Profile& profile, const profile::Listing& listing,
                       const SourceTexts& sources, const TextOptions& options, Output& output) {
    ListingPage page{profile,
                     listing,
                     options,
                     {profile, options.metric, listing},
                     {profile, listing, sources, options}};
    CostTable table(page.sums.function.total, options, output);
    write_totals(page, table);
    if (listing.has_lines()) write_source_lines(page, table);
    write_assembly(page, table);
    return table.finish();
}

}  // namespace sonde::formats
