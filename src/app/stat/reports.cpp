#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "app/stat/stat.hpp"
#include "base/json_writer.hpp"

namespace sonde::stat {
namespace {

constexpr std::array<std::string_view, 4> kStatusNames{"counted", "unsupported", "denied",
                                                       "never ran"};

struct Spread {
    double mean = 0;
    /// The sample's standard deviation; 0 for one value.
    double deviation = 0;
    double lowest = 0;
    double highest = 0;

    static Spread of(std::span<const double> values) {
        auto count = static_cast<double>(values.size());
        double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
        double squares = 0;
        for (double value : values) squares += (value - mean) * (value - mean);
        auto [lowest, highest] = std::ranges::minmax(values);
        return {mean, count > 1 ? std::sqrt(squares / (count - 1)) : 0, lowest, highest};
    }
};

std::string amount_text(double amount, std::string_view unit) {
    if (unit == "ns") return duration_text(std::llround(amount));
    bool is_small = amount < 100 && amount != std::floor(amount);
    std::string number = is_small || amount >= 1e19
                             ? format("{:.3g}", amount)
                             : with_commas(static_cast<uint64_t>(std::round(amount)));
    return unit.empty() ? number : format("{} {}", number, printable(unit));
}

double running_share(const Row& row) {
    return row.time_running < row.time_enabled
               ? static_cast<double>(row.time_running) / static_cast<double>(row.time_enabled)
               : 1;
}

/// A ratio that helps to judge a row, if the other part of it was counted alike.
std::string ratio_text(const Row& row, const Results& results) {
    std::string_view modifiers = row.name;
    std::string_view name = take_until(modifiers, ':');
    double mean = Spread::of(row.values).mean;
    if (name == "task-clock" || name == "cpu-clock")
        return format("{:.2f} CPUs", mean / Spread::of(results.elapsed).mean);
    auto over = [&](std::string_view other) {
        auto found = std::ranges::find(
            results.rows, std::string(other) + row.name.substr(name.size()), &Row::name);
        return found != results.rows.end() && !found->values.empty()
                   ? mean / Spread::of(found->values).mean
                   : NAN;
    };
    if (double ratio = over("cycles"); name == "instructions" && std::isfinite(ratio))
        return format("{:.2f} per cycle", ratio);
    if (double ratio = over("branches"); name == "branch-misses" && std::isfinite(ratio))
        return format("{:.2f}% of branches", 100 * ratio);
    if (double ratio = over("cache-references"); name == "cache-misses" && std::isfinite(ratio))
        return format("{:.2f}% of references", 100 * ratio);
    return "";
}

using Cells = std::array<std::string, 4>;

Cells cells_for(std::string_view name, std::span<const double> values, std::string_view unit) {
    Spread spread = Spread::of(values);
    Cells cells{amount_text(spread.mean, unit), printable(name)};
    if (values.size() > 1)
        cells[2] = format("+-{:5.1f}%  {} to {}",
                          spread.mean != 0 ? 100 * spread.deviation / spread.mean : 0,
                          amount_text(spread.lowest, unit), amount_text(spread.highest, unit));
    return cells;
}

Cells cells_for(const Row& row, const Results& results) {
    if (row.values.empty())
        return {std::string(kStatusNames[raw(row.status)]), printable(row.name)};
    Cells cells = cells_for(row.name, row.values, row.unit);
    auto remark = [&](const std::string& text) {
        cells[3] += (cells[3].empty() || text.empty() ? "" : ", ") + text;
    };
    remark(ratio_text(row, results));
    if (row.lacks_kernel) remark("without the kernel");
    if (running_share(row) < 1)
        remark(format("scaled from {:.1f}% of the time", 100 * running_share(row)));
    return cells;
}

/// Each reason once, after the names that it holds for.
void write_reasons(const Results& results, TextWriter& out) {
    std::vector<std::pair<std::string_view, std::string>> reasons;
    for (const Row& row : results.rows) {
        if (row.reason.empty()) continue;
        auto known =
            std::ranges::find(reasons, row.reason, [](const auto& entry) { return entry.first; });
        if (known == reasons.end()) {
            reasons.emplace_back(row.reason, row.name);
        } else {
            known->second += ", " + row.name;
        }
    }
    if (!reasons.empty()) out << "\n";
    for (const auto& [reason, names] : reasons)
        out << printable(names) << ": " << printable(reason) << "\n";
}

void write_values(JsonWriter& json, std::span<const double> values) {
    Spread spread = values.empty() ? Spread{} : Spread::of(values);
    auto number = [&](std::string_view key, double value, size_t needed) {
        values.size() >= needed ? json.key(key).number(value) : json.key(key).literal("null");
    };
    number("mean", spread.mean, 1);
    number("stddev", spread.deviation, 2);
    number("min", spread.lowest, 1);
    number("max", spread.highest, 1);
    json.key("values").array(values.size(), [&](size_t i) { json.number(values[i]); });
}

}  // namespace

Result<> write_table(const Results& results, Output& output) {
    std::vector<Cells> lines;
    lines.reserve(results.rows.size());
    for (const Row& row : results.rows) lines.push_back(cells_for(row, results));
    lines.emplace_back();
    lines.push_back(cells_for("elapsed", results.elapsed, "ns"));
    if (!results.user.empty()) {
        lines.push_back(cells_for("user", results.user, "ns"));
        lines.push_back(cells_for("kernel", results.kernel, "ns"));
    }
    std::array<size_t, 3> widths{};
    for (const Cells& cells : lines) {
        for (size_t i = 0; i < widths.size(); i++) widths[i] = std::max(widths[i], cells[i].size());
    }
    TextWriter out(output);
    size_t runs = results.elapsed.size();
    out << "\n"
        << printable(results.subject)
        << (runs > 1 ? format(": mean, deviation and range of {} runs", runs) : "") << "\n\n";
    for (const Cells& cells : lines) {
        std::string line =
            format("  {:>{}}  {:<{}}  {:<{}}{}", cells[0], widths[0], cells[1], widths[1], cells[2],
                   widths[2] != 0 ? widths[2] + 2 : 0, cells[3]);
        out << std::string_view(line).substr(0, line.find_last_not_of(' ') + 1) << "\n";
    }
    write_reasons(results, out);
    return out.finish();
}

Result<> write_json(const Results& results, Output& output) {
    JsonWriter json(output);
    json.object([&] {
        json.key("subject").text(results.subject);
        json.key("runs").integer(std::ssize(results.elapsed));
        json.key("events").array(results.rows.size(), [&](size_t i) {
            const Row& row = results.rows[i];
            json.object([&] {
                json.key("name").text(row.name);
                json.key("status").text(kStatusNames[raw(row.status)]);
                json.key("reason").text_or_null(row.reason);
                json.key("unit").text_or_null(row.unit);
                json.key("without_kernel").literal(row.lacks_kernel ? "true" : "false");
                row.values.empty() ? json.key("running").literal("null")
                                   : json.key("running").number(running_share(row));
                write_values(json, row.values);
            });
        });
        json.key("elapsed_ns").object([&] { write_values(json, results.elapsed); });
        json.key("user_ns").object([&] { write_values(json, results.user); });
        json.key("kernel_ns").object([&] { write_values(json, results.kernel); });
    });
    SONDE_TRY(json.finish());
    return output.write(as_bytes("\n"));
}

}  // namespace sonde::stat
