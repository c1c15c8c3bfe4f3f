#include "app/top/figures/thinning.hpp"

#include <cmath>
#include <random>

namespace sonde::top {
namespace {

using profile::Samples;

/// The last metric in which a row has weight. It tells time on a CPU, waits and blocking apart,
/// which are thinned each by itself.
Index kind_of(const Samples& samples, size_t row) {
    Index metric = next_index(samples.values) - 1;
    while (metric != 0 && samples.values[metric][row] == 0) metric--;
    return metric;
}

struct WeighedRow {
    Samples* samples = nullptr;
    size_t row = 0;
    int64_t weight = 0;

    void reweigh(int64_t wanted) const {
        double factor = static_cast<double>(wanted) / static_cast<double>(weight);
        for (std::vector<int64_t>& column : samples->values)
            column[row] = std::llround(static_cast<double>(column[row]) * factor);
    }
};

/// The weight from which a row is heavy, such that about half of `rows` are kept.
int64_t find_threshold(std::span<const WeighedRow> rows) {
    std::vector<int64_t> weights;
    int64_t light_sum = 0;
    for (const WeighedRow& row : rows) light_sum += weights.emplace_back(row.weight);
    std::ranges::sort(weights);
    int64_t places = std::ssize(rows) / 2 + 1;
    for (; places > 1 && weights.back() > light_sum / places; places--) {
        light_sum -= weights.back();
        weights.pop_back();
    }
    return light_sum / places + 1;
}

/// Lays the light rows end to end, and marks points at equal distances of at least the threshold.
/// Each point gives an equal share of the rows' sum to the row that it falls into. Rows that lie
/// together therefore keep their sum, to within one share.
void thin_rows(std::vector<WeighedRow> rows) {
    int64_t threshold = find_threshold(rows);
    std::erase_if(rows, [&](const WeighedRow& row) { return row.weight >= threshold; });
    int64_t sum = 0;
    for (const WeighedRow& row : rows) sum += row.weight;
    int64_t points = std::max<int64_t>(sum / threshold, 1);
    double distance = static_cast<double>(sum) / static_cast<double>(points);
    // With a fixed offset, the first rows would lose, or gain, every time.
    std::mt19937_64 random(static_cast<uint64_t>(sum));
    double offset = std::uniform_real_distribution<>()(random);
    int64_t passed = 0;
    int64_t paid = 0;
    for (const WeighedRow& row : rows) {
        passed += row.weight;
        double points_passed = std::floor(static_cast<double>(passed) / distance + offset);
        int64_t due =
            passed == sum ? sum : std::min<int64_t>(std::llround(points_passed * distance), sum);
        row.reweigh(due - std::exchange(paid, due));
    }
}

}  // namespace

void condense(profile::Profile& profile) {
    for (profile::Thread& thread : profile.threads) {
        const Samples all = std::exchange(thread.samples, {});
        Samples& sums = thread.samples;
        sums.values.resize(all.values.size());
        HashMap<std::tuple<Index, Index, Index>, size_t> places;
        for (size_t row = 0; row < all.time.size(); row++) {
            auto [place, is_new] = places.try_emplace(
                {all.stack[row], all.labels_at(row), kind_of(all, row)}, sums.time.size());
            if (is_new) {
                sums.append(all, row);
                sums.counts.resize(sums.time.size(), 1);
                continue;
            }
            uint32_t& count = sums.counts[place->second];
            count =
                static_cast<uint32_t>(std::min<uint64_t>(count + all.count_at(row), UINT32_MAX));
            for (size_t metric = 0; metric < all.values.size(); metric++)
                sums.values[metric][place->second] += all.values[metric][row];
        }
        thread.markers.clear();
    }
}

void thin(profile::Profile& profile) {
    std::vector<std::vector<WeighedRow>> kinds(profile.metrics.size());
    for (profile::Thread& thread : profile.threads) {
        Samples& samples = thread.samples;
        // In this order, a thread keeps its sum, and so does each function's own time in it.
        std::vector<std::pair<Index, size_t>> order;
        for (size_t row = 0; row < samples.time.size(); row++) {
            Index stack = samples.stack[row];
            order.emplace_back(stack == kNone ? kNone : profile.function_of(stack), row);
        }
        std::ranges::sort(order);
        for (auto [function, row] : order) {
            Index kind = kind_of(samples, row);
            if (int64_t weight = samples.values[kind][row]; weight > 0)
                kinds[kind].push_back({&samples, row, weight});
        }
    }
    for (std::vector<WeighedRow>& rows : kinds) {
        if (!rows.empty()) thin_rows(std::move(rows));
    }
    for (profile::Thread& thread : profile.threads) {
        const Samples all = std::exchange(thread.samples, {});
        thread.samples.values.resize(all.values.size());
        for (size_t row = 0; row < all.time.size(); row++) {
            if (all.values[kind_of(all, row)][row] > 0) thread.samples.append(all, row);
        }
    }
}

}  // namespace sonde::top
