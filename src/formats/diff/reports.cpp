#include "formats/diff/reports.hpp"

#include <algorithm>
#include <cmath>

#include "base/json_writer.hpp"
#include "formats/diff/wording.hpp"
#include "formats/text/names/names.hpp"
#include "formats/text/page.hpp"

namespace sonde::diff {
namespace {

using profile::Metric;

std::string growth_text(const Metric& metric, const Change& change) {
    return (change.growth() < 0 ? "-" : "+") + amount_text(metric, std::abs(change.growth()));
}

std::span<const FunctionChange> shown(const Differences& differences, size_t limit) {
    size_t size = differences.functions.size();
    return std::span(differences.functions).first(limit == 0 ? size : std::min(size, limit));
}

}  // namespace

std::vector<std::string> summarize(const Differences& differences) {
    auto sentence = [](const Metric& metric, const Change& change) {
        return format("{} went from {} to {} ({}), which is {} the noise", printable(metric.name),
                      amount_text(metric, change.before), amount_text(metric, change.after),
                      ratio_text(change), change.exceeds_noise ? "beyond" : "within");
    };
    std::vector<std::string> lines{sentence(differences.metric, differences.total)};
    if (differences.elapsed) lines.push_back(sentence({"the elapsed time"}, *differences.elapsed));
    auto [old_runs, new_runs] = differences.runs;
    lines.push_back(
        old_runs + new_runs > 2
            ? format("* marks what exceeds the noise among {} old and {} new runs", old_runs,
                     new_runs)
        : differences.assumed_variation == 0
            ? "* marks what exceeds the noise of sampling"
            : format("* marks what exceeds the noise if runs vary by {:.0f}%. To measure how much "
                     "they do, give several on each side",
                     100 * differences.assumed_variation));
    return lines;
}

std::string describe(const Regression& regression) {
    double percent = 100 * regression.growth;
    switch (regression.subject) {
        case Regression::Subject::kTotal: break;
        case Regression::Subject::kElapsed:
            return format("a growth of {:.1f}% of the elapsed time", percent);
        case Regression::Subject::kFunction:
            return format("a growth of {:.1f}% of the old total, in {},", percent,
                          printable(regression.function));
    }
    return format("a growth of {:.1f}% of the old total", percent);
}

Result<> write_table(const Differences& differences, const formats::TextOptions& options,
                     Output& output) {
    constexpr size_t kFiguresWidth = 72;
    const Metric& metric = differences.metric;
    auto marked = [&](const std::string& text, const Change& change) {
        if (!change.exceeds_noise) return text + "  ";
        return formats::styled(options, change.growth() > 0 ? formats::kRed : formats::kGreen,
                               text + " *");
    };
    auto amounts = [&](const Change& change) {
        return format("{:>10} {:>10} ", amount_text(metric, change.before),
                      amount_text(metric, change.after)) +
               marked(format("{:>11} {:>8}", growth_text(metric, change), ratio_text(change)),
                      change);
    };
    TextWriter out(output);
    out << formats::styled(
               options, formats::kBold,
               format("{:-^41}    {:-^22}\n{:>10} {:>10} {:>20}   {:>7} {:>7} {:>7}    Function",
                      format(" {} ", formats::kAmounts[raw(metric.unit)]), " Share ", "Old", "New",
                      "Change", "Old", "New", "Points"))
        << "\n"
        << amounts(differences.total) << format("{:28}[total]\n", "");
    auto rows = shown(differences, options.limit);
    std::vector<std::string> names = shown_names(differences, options);
    for (size_t row = 0; row < rows.size(); row++) {
        const FunctionChange& function = rows[row];
        const Change& share = function.share;
        std::string name = printable(names[row]);
        if (options.width != 0)
            name = formats::fitted_name(
                name, std::max(options.width, kFiguresWidth + 24) - kFiguresWidth);
        out << amounts(function.amount)
            << format(" {:6.1f}% {:6.1f}% ", 100 * share.before, 100 * share.after)
            << marked(format("{:+7.1f}", 100 * share.growth()), share) << "  " << name << "\n";
    }
    if (size_t omitted = differences.functions.size() - rows.size(); omitted != 0)
        out << format("{:{}}and {}\n", "", kFiguresWidth, counted(omitted, "more function"));
    return out.finish();
}

Result<> write_json(const Differences& differences, const formats::TextOptions& options,
                    Output& output) {
    JsonWriter json(output);
    auto write_change = [&](std::string_view key, const Change& change) {
        json.key(key).object([&] {
            json.key("old").number(change.before);
            json.key("new").number(change.after);
            json.key("p").number(change.chance);
            json.key("significant").literal(change.exceeds_noise ? "true" : "false");
        });
    };
    json.object([&] {
        json.key("metric").text(differences.metric.name);
        json.key("unit").text(Metric::kUnitNames[raw(differences.metric.unit)]);
        json.key("runs").literal(
            format(R"({{"old":{},"new":{}}})", differences.runs[0], differences.runs[1]));
        json.key("worstGrowthPercent").number(100 * differences.worst.growth);
        write_change("total", differences.total);
        if (differences.elapsed) write_change("elapsed", *differences.elapsed);
        auto rows = shown(differences, options.limit);
        json.key("functions").array(rows.size(), [&](size_t i) {
            json.object([&] {
                json.key("function").text(rows[i].name);
                json.key("library").text_or_null(rows[i].library);
                write_change("amount", rows[i].amount);
                write_change("share", rows[i].share);
            });
        });
    });
    SONDE_TRY(json.finish());
    return output.write(as_bytes("\n"));
}

}  // namespace sonde::diff
