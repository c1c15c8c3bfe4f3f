#include "profile/waits/waits.hpp"

#include "journal/labels.hpp"
#include "profile/stacks.hpp"
#include "profile/views.hpp"
#include "profile/waits/blocking.hpp"
#include "profile/waits/kinds.hpp"

namespace sonde::profile {
namespace {

class Explainer {
public:
    explicit Explainer(Profile& profile) : profile_(profile) {}

    void explain() {
        for (Thread& thread : profile_.threads) name_kinds(thread.samples);
        bool names_threads = has_few_waiters();
        auto labels_of_waiter = [&](RowId id) {
            return labels_for(profile_.threads[id.thread].samples, id.row, true,
                              names_threads ? id.thread : kNone);
        };
        find_charges(profile_, labels_of_waiter, [&](const Charge& charge) { add(charge); });
        profile_.metrics.push_back({"blocking", profile_.metrics[0].interval});
        auto next = sums_.begin();
        for (Index thread = 0; thread < profile_.threads.size(); thread++) {
            auto end = sums_.lower_bound({.row = {thread + 1}});
            rewrite(profile_.threads[thread].samples, next, end);
            next = end;
        }
    }

private:
    /// A row of `blocking` is at the time of a row of its culprit, or else of its waiter.
    struct Place {
        RowId row;
        bool is_known = false;
        Index labels = 0;

        auto operator<=>(const Place&) const = default;
    };
    using Sums = std::map<Place, Nanoseconds>;

    void name_kinds(Samples& samples) {
        samples.waits.resize(samples.time.size());
        for (size_t row = 0; row < samples.time.size(); row++) {
            WaitDetail& wait = samples.waits[row];
            if (wait.start == wait.end) continue;
            bool awaits_global_lock = wait.global_lock == journal::GlobalLock::kAwaited &&
                                      wait.kind != journal::WaitKind::kReady &&
                                      wait.kind != journal::WaitKind::kThrottled;
            wait.kind = awaits_global_lock ? journal::WaitKind::kLock
                                           : names_.kind_of(wait.kind, samples.stack[row]);
            samples.stack[row] = names_.without_scheduler(samples.stack[row]);
        }
    }

    /// Telling the waiting threads apart takes a copy of the culprit's rows for each.
    bool has_few_waiters() const {
        constexpr ptrdiff_t kMost = 16;
        auto is_for_thread = [](const WaitDetail& wait) {
            return wait.blocked != 0 || wait.global_lock == journal::GlobalLock::kAwaited;
        };
        return std::ranges::count_if(profile_.threads, [&](const Thread& thread) {
                   return std::ranges::any_of(thread.samples.waits, is_for_thread);
               }) <= kMost;
    }

    /// Of a very deep stack, it has the innermost functions.
    std::string describe_waiter(Index stack) const {
        constexpr size_t kLongest = 8 * kKiB;
        std::vector<std::string_view> names;
        for (size_t size = 0; stack != kNone && size < kLongest;
             stack = profile_.stacks[stack].parent) {
            std::string_view name = profile_.function_name(profile_.function_of(stack));
            name = name.substr(0, kLongest);
            if (profile_.frames[profile_.stacks[stack].frame].category == Category::kKernel ||
                (!names.empty() && names.back() == name))
                continue;
            size += names.emplace_back(name).size() + 1;
        }
        std::string text;
        for (size_t i = names.size(); i-- > 0;) text.append(names[i]).append(i != 0 ? ";" : "");
        return text;
    }

    /// The row's labels, with those of its wait.
    Index labels_for(const Samples& samples, size_t row, bool names_waiter, Index thread = kNone) {
        const WaitDetail& wait = samples.waits[row];
        Index stack = samples.stack[row];
        bool is_idle = names_.waits_for_work(wait, stack);
        auto [entry, is_new] = labels_.try_emplace({samples.labels_at(row), raw(wait.kind), is_idle,
                                                    names_waiter ? stack : kNone, thread});
        if (!is_new) return entry->second;
        std::string set = profile_.label_sets[samples.labels_at(row)];
        journal::append_label(set, {kWaitLabel, label_of(wait.kind)});
        if (is_idle) journal::append_label(set, {kIdleLabel, "true"});
        if (names_waiter) journal::append_label(set, {kWaiterLabel, describe_waiter(stack)});
        if (thread != kNone)
            journal::append_label(set, {kWaitingThreadLabel, title_of(profile_.threads[thread])});
        return entry->second = profile_.label_sets.intern(set);
    }

    void add(const Charge& charge) {
        auto amount =
            static_cast<Nanoseconds>(std::min(charge.time, static_cast<double>(kMaxAmount)));
        amount = std::min(amount, kMaxAmount - total_);
        total_ += amount;
        if (amount > 0) sums_[{charge.row, charge.is_known, charge.group}] += amount;
    }

    Index unknown_cause() {
        if (unknown_cause_ == kNone) {
            unknown_cause_ = next_index(profile_.stacks);
            profile_.stacks.push_back({kNone, add_label_frame(profile_, kUnknownCause)});
        }
        return unknown_cause_;
    }

    /// Labels the waits, and puts the thread's sums in place of the rows of its BlockEvents.
    void rewrite(Samples& samples, Sums::iterator next, Sums::iterator end) {
        for (size_t row = 0; row < samples.time.size(); row++) {
            if (samples.waits[row].start != samples.waits[row].end)
                samples.set_labels(row, labels_for(samples, row, false));
        }
        std::vector<WaitDetail> waits = std::exchange(samples.waits, {});
        samples.values.emplace_back(samples.time.size());
        const Samples old = std::exchange(samples, {});
        samples.values.resize(old.values.size());
        for (size_t row = 0; row < old.time.size(); row++) {
            if (waits[row].blocked == 0) samples.append(old, row);
            for (; next != end && next->first.row.row == row; ++next) {
                samples.append(old, row);
                for (std::vector<int64_t>& column : samples.values) column.back() = 0;
                samples.values.back().back() = next->second;
                samples.set_labels(samples.time.size() - 1, next->first.labels);
                if (!next->first.is_known) samples.stack.back() = unknown_cause();
            }
        }
    }

    Profile& profile_;
    WaitNames names_{profile_};
    /// By the row's own labels, its kind, whether it is idle, and the waiter's stack and thread.
    std::map<std::tuple<Index, uint8_t, bool, Index, Index>, Index> labels_;
    Sums sums_;
    Nanoseconds total_ = 0;
    Index unknown_cause_ = kNone;
};

}  // namespace

void explain_waits(Profile& profile) {
    if (profile.metric_named("wall") != kNone && profile.metric_named("cpu") != kNone)
        Explainer(profile).explain();
}

std::vector<std::string_view> label_values(const Profile& profile, std::string_view key) {
    std::vector<std::string_view> values;
    for (const std::string& set : profile.label_sets) {
        std::vector<journal::Label> labels = journal::split_labels(set);
        auto found = std::ranges::find(labels, key, &journal::Label::key);
        values.push_back(found != labels.end() ? found->value : "");
    }
    return values;
}

}  // namespace sonde::profile
