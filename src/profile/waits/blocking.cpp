#include "profile/waits/blocking.hpp"

#include "profile/waits/glimpses.hpp"
#include "profile/waits/readers.hpp"

namespace sonde::profile {
namespace {

using journal::GlobalLock;
using journal::WaitKind;

double as_real(Nanoseconds time) { return static_cast<double>(time); }

class Charger {
public:
    Charger(const Profile& profile, const std::function<Index(RowId)>& group_of,
            const std::function<void(const Charge&)>& add)
        : profile_(profile), group_of_(group_of), add_(add) {
        for (const Thread& thread : profile.threads) activities_[thread.tid];
        for_each_row([&](RowId id, const WaitDetail& wait) { file(id, wait); });
        activities_.erase(0);
        for (auto* timelines : {&activities_, &awaited_data_, &lock_holders_}) {
            for (auto& [key, timeline] : *timelines) timeline.index();
        }
    }

    void charge_all() {
        for_each_row([&](RowId id, const WaitDetail& wait) {
            bool awaits_global_lock =
                wait.global_lock == GlobalLock::kAwaited && wait.kind == WaitKind::kLock;
            Nanoseconds weight = awaits_global_lock ? time_of(id) : wait.blocked;
            if (weight == 0 || (wait.end <= wait.start && !wait.is_glimpse)) return;
            waiter_ = id;
            group_ = group_of_(id);
            if (wait.is_glimpse) return glimpses_.charge(id, group_);
            scale_ = as_real(weight) / as_real(wait.end - wait.start);
            if (awaits_global_lock) {
                charge(lock_holders_, profile_.threads[id.thread].process, wait.start, wait.end);
            } else if (wait.kind == WaitKind::kReaders) {
                charge_last_reader(wait);
            } else if (awaits_data(wait.kind)) {
                charge_source(wait.culprit, wait.start, wait.end, 0);
            } else if (wait.kind == WaitKind::kLock) {
                charge_thread(wait.culprit, wait.start, wait.end);
            } else if (wait.kind == WaitKind::kJoin) {
                unexplained_joins_.try_emplace(group_, Charge{id, false, group_})
                    .first->second.time += charge(activities_, wait.culprit, wait.start, wait.end);
            }
        });
        for (auto& [key, steps] : steps_) add_steps(*key.first, key.second, steps);
        for (const auto& [group, rest] : unexplained_joins_) add_(rest);
        glimpses_.finish();
    }

private:
    /// From the stretch at `index` on, the number of waiters is greater by `waiters`.
    struct Step {
        size_t index = 0;
        double waiters = 0;
    };

    template <class Visit>
    void for_each_row(Visit visit) const {
        for (Index thread = 0; thread < profile_.threads.size(); thread++) {
            const std::vector<WaitDetail>& waits = profile_.threads[thread].samples.waits;
            for (Index row = 0; row < waits.size(); row++) visit(RowId{thread, row}, waits[row]);
        }
    }
    Nanoseconds time_of(RowId id) const {
        // A short thread's wall time is cut down to its life, while its sample stands for others
        // too.
        const Samples& samples = profile_.threads[id.thread].samples;
        return std::max(samples.values[wall_][id.row], samples.values[cpu_][id.row]);
    }

    void file(RowId id, const WaitDetail& wait) {
        const Thread& thread = profile_.threads[id.thread];
        if (wait.blocked != 0) {
            if (awaits_data(wait.kind) && wait.culprit != 0)
                awaited_data_[thread.tid].add({wait.start, wait.end, 0, id});
            if (wait.kind == WaitKind::kReaders) last_readers_[group_of_(id)].add(wait.culprit);
            return;
        }
        Nanoseconds time = thread.samples.time[id.row];
        Stretch stretch = wait.start < wait.end ? Stretch{wait.start, wait.end, time_of(id), id}
                                                : Stretch{time, time, time_of(id), id};
        activities_[thread.tid].add(stretch);
        if (wait.global_lock == GlobalLock::kHeld) lock_holders_[thread.process].add(stretch);
    }

    void add_steps(const Timeline& timeline, Index group, std::vector<Step>& steps) const {
        // What rounding leaves once all waits have ended.
        constexpr double kNoWaiter = 1e-6;
        std::ranges::sort(steps, {}, &Step::index);
        double waiters = 0;
        for (size_t step = 0; step + 1 < steps.size(); step++) {
            waiters += steps[step].waiters;
            for (size_t i = steps[step].index; waiters > kNoWaiter && i < steps[step + 1].index;
                 i++)
                add_({timeline[i].row, true, group, waiters * as_real(timeline[i].weight)});
        }
    }

    /// Returns the time that the samples fall short by, or exceed it by, as may happen by chance.
    double charge(const Timelines& timelines, uint32_t key, Nanoseconds start, Nanoseconds end) {
        double rest = as_real(end - start);
        auto found = timelines.find(key);
        if (found == timelines.end()) {
            add_({waiter_, false, group_, scale_ * rest});
            return 0;
        }
        const Timeline& timeline = found->second;
        auto charge_part = [&](const Stretch& stretch) {
            Nanoseconds overlap = std::min(stretch.end, end) - std::max(stretch.start, start);
            if (overlap < 0) return;
            double time = as_real(stretch.weight);
            if (stretch.start < stretch.end)
                time *= as_real(overlap) / as_real(stretch.end - stretch.start);
            add_({stretch.row, true, group_, scale_ * time});
            rest -= time;
        };
        auto [first, first_inside, last_inside, last] = timeline.around(start, end);
        for (size_t i = first; i < first_inside; i++) charge_part(timeline[i]);
        for (size_t i = last_inside; i < last; i++) charge_part(timeline[i]);
        if (first_inside < last_inside) {
            std::vector<Step>& steps = steps_[{&timeline, group_}];
            steps.insert(steps.end(), {{first_inside, scale_}, {last_inside, -scale_}});
            rest -= as_real(timeline.weight_of(first_inside, last_inside));
        }
        // More than this without a sample is no chance.
        Nanoseconds noticeable =
            std::max({(end - start) / 4, 10 * kMillisecond, 2 * profile_.metrics[wall_].interval});
        if (rest > as_real(noticeable))
            add_({waiter_, false, group_, scale_ * std::exchange(rest, 0)});
        return scale_ * rest;
    }

    void charge_thread(uint32_t tid, Nanoseconds start, Nanoseconds end) {
        charge(activities_, tid, start, end);
    }

    void charge_last_reader(const WaitDetail& wait) {
        auto reader = activities_.find(wait.culprit);
        Nanoseconds start = wait.start;
        if (reader != activities_.end() && !last_readers_[group_].is_always_the_same())
            start = std::max(start, start_of_last_call(profile_, reader->second, wait));
        if (wait.start < start) charge_thread(0, wait.start, start);
        if (start < wait.end) charge_thread(wait.culprit, start, wait.end);
    }

    /// As `charge_thread`, but passes on the parts in which that thread has waited for data itself,
    /// since a thread that only relays data is not to blame.
    void charge_source(uint32_t tid, Nanoseconds start, Nanoseconds end, int depth) {
        constexpr int kLongestChain = 8;
        auto waits = depth < kLongestChain ? awaited_data_.find(tid) : awaited_data_.end();
        auto range =
            waits != awaited_data_.end() ? waits->second.around(start, end) : Timeline::Range{};
        for (size_t i = range.first; i < range.last; i++) {
            const Stretch& wait = waits->second[i];
            Nanoseconds from = std::max(wait.start, start);
            Nanoseconds until = std::min(wait.end, end);
            if (from >= until) continue;
            if (start < from) charge_thread(tid, start, from);
            charge_source(detail_of(profile_, wait.row).culprit, from, until, depth + 1);
            start = until;
        }
        if (start < end) charge_thread(tid, start, end);
    }

    const Profile& profile_;
    const std::function<Index(RowId)>& group_of_;
    const std::function<void(const Charge&)>& add_;
    Index wall_ = profile_.metric_named("wall");
    Index cpu_ = profile_.metric_named("cpu");
    /// By tid: all rows, and the waits for data whose culprits are known.
    Timelines activities_;
    Timelines awaited_data_;
    /// By process, the rows that hold its interpreter's lock.
    Timelines lock_holders_;
    /// By culprit and group.
    std::map<std::pair<const Timeline*, Index>, std::vector<Step>> steps_;
    Glimpses glimpses_{profile_, activities_, add_};
    /// By group. Threads can be too short for samples, so what they lack is added up.
    std::map<Index, Charge> unexplained_joins_;
    /// By group.
    HashMap<Index, LastReaders> last_readers_;
    /// The wait that is being charged, and how many like it that stands for.
    RowId waiter_;
    Index group_ = 0;
    double scale_ = 1;
};

}  // namespace

void find_charges(const Profile& profile, const std::function<Index(RowId wait)>& group_of,
                  const std::function<void(const Charge&)>& add) {
    Charger(profile, group_of, add).charge_all();
}

}  // namespace sonde::profile
