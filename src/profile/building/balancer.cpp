#include "profile/building/balancer.hpp"

#include <cmath>

namespace sonde::profile {
namespace {

using journal::WalkEnd;
using Balance = Balancer::Balance;

/// A total that is this close to the clocks is left as it is.
constexpr double kTolerance = 0.01;
/// A thread or process that has used less has too few samples to be balanced alone.
constexpr double kShort = 100 * kMillisecond;

/// Sums are floating-point, so that hostile weights cannot overflow them.
double real(int64_t amount) { return static_cast<double>(amount); }
int64_t whole(double amount) {
    return static_cast<int64_t>(std::clamp(amount, 0.0, real(kMaxAmount)));
}

/// By Newton's method, since libsonde does without libm.
double square_root(double value) {
    double root = value;
    while (root * root > 1.001 * value) root = (root + value / root) / 2;
    return root;
}

double sum_of(const std::vector<int64_t>& column) {
    double sum = 0;
    for (int64_t value : column) sum += real(value);
    return sum;
}

/// Turns a group's balances into shortfalls that add up to `by_chance` and to `explained`. A
/// thread's surplus first cancels its own latest shortfalls, so that the others keep their times.
void turn_into_shortfalls(std::vector<Balance>& balances, double by_chance, double explained) {
    auto kind_of = [](const Balance& balance) {
        return balance.cause == WalkEnd::kByChance ? 1 : 0;
    };
    std::array<double, 2> surplus{};
    std::array<double, 2> sums{};
    for (size_t i = balances.size(); i-- > 0;) {
        Balance& balance = balances[i];
        if (i + 1 < balances.size() && balances[i + 1].thread != balance.thread) surplus = {};
        double left = real(balance.cpu) - surplus[kind_of(balance)];
        surplus[kind_of(balance)] = std::max(-left, 0.0);
        balance.cpu = whole(left);
        sums[kind_of(balance)] += real(balance.cpu);
    }
    std::array<double, 2> wanted{explained, by_chance};
    for (Balance& balance : balances) {
        if (balance.cpu != 0)
            balance.cpu =
                whole(real(balance.cpu) * wanted[kind_of(balance)] / sums[kind_of(balance)]);
    }
    std::erase_if(balances, [](const Balance& balance) { return balance.cpu == 0; });
}

/// A thread for each pid: the main thread of the last program that ran under it, if that is known.
std::map<uint32_t, Index> last_threads(const Profile& profile) {
    std::map<uint32_t, Index> last;
    for (Index index = 0; index < profile.threads.size(); index++) {
        const Thread& thread = profile.threads[index];
        const Process& process = profile.processes[thread.process];
        Index& chosen = last.try_emplace(process.pid, index).first->second;
        if (thread.process > profile.threads[chosen].process || process.has_main_thread(thread.tid))
            chosen = index;
    }
    return last;
}

Index add_unknown_process(Profile& profile) {
    Thread thread{.process = next_index(profile.processes), .name = "[unknown]"};
    thread.samples.values.resize(profile.metrics.size());
    profile.processes.push_back({.name = thread.name});
    profile.threads.push_back(std::move(thread));
    return next_index(profile.threads) - 1;
}

}  // namespace

void Balancer::add(const Balance& balance) {
    was_paused_ = was_paused_ || balance.cause == WalkEnd::kPaused;
    if (balance.cause != WalkEnd::kPaused) balances_.push_back(balance);
}

bool Balancer::is_sampled(const Samples& samples, size_t row) const {
    int64_t weight = samples.values[cpu_][row];
    return weight > 0 && weight <= kMaxAmount && !unsampled_stacks_.contains(samples.stack[row]);
}

void Balancer::apply(Profile& profile, const StackFor& stack_for) {
    cpu_ = profile.metric_named("cpu");
    wall_ = profile.metric_named("wall");
    if (cpu_ == kNone || profile.metrics[cpu_].interval == 0) return;
    interval_ = profile.metrics[cpu_].interval;
    // The system's total includes the time for which a program has paused the recording.
    bool has_total =
        is_unsampled(cause_of_rest_) && !was_paused_ && profile.recording.cpu_time != 0;
    if (has_total) add_rest(profile);
    if (!balances_.empty()) {
        for (Group& group : make_groups(profile)) settle(profile, group, stack_for);
    }
    if (has_total) remove_excess(profile);
}

void Balancer::remove_excess(Profile& profile) const {
    std::vector<Rows> rows;
    rows.reserve(profile.threads.size());
    for (Thread& thread : profile.threads)
        rows.push_back({&thread.samples, 0, thread.samples.time.size()});
    Sums sums = add_up(rows);
    fit(rows, sums, std::min(real(profile.recording.cpu_time) - sums.recorded, 0.0));
}

void Balancer::add_rest(Profile& profile) {
    // No clock of a process can be read after it has exited, so the end of each exit is in the
    // rest.
    constexpr double kLongestPlainExit = kMillisecond;
    const Recording& recording = profile.recording;
    double rest = real(recording.cpu_time);
    for (const Thread& thread : profile.threads) rest -= sum_of(thread.samples.values[cpu_]);
    for (const Balance& balance : balances_) rest -= real(balance.cpu);
    double negligible = kTolerance * real(recording.cpu_time);
    if (rest <= negligible) return;

    auto charge = [&](Index thread, double cpu, WalkEnd why) {
        const Thread& owner = profile.threads[thread];
        balances_.push_back(
            {thread, owner.end.value_or(recording.duration), whole(cpu), why, labels_of_rest_});
        rest -= cpu;
    };
    std::map<uint32_t, Index> threads = last_threads(profile);
    WalkEnd cause = recording.losses[raw(journal::LossCause::kNotWritten)] != 0 ? WalkEnd::kNoSpace
                                                                                : cause_of_rest_;
    if (threads.size() == 1) return charge(threads.begin()->second, rest, cause);
    std::erase_if(threads, [&](const auto& entry) {
        return !profile.processes[profile.threads[entry.second].process].end;
    });
    if (cause == WalkEnd::kUnseen && !threads.empty()) {
        double each = std::min(rest / static_cast<double>(threads.size()), kLongestPlainExit);
        for (auto [pid, thread] : threads) charge(thread, each, cause);
    }
    if (cause == WalkEnd::kShortBursts) {
        // Each process has had some since its clock was last read.
        std::vector<double> used(profile.processes.size());
        for (const Thread& thread : profile.threads)
            used[thread.process] += sum_of(thread.samples.values[cpu_]);
        double sum = 0;
        for (auto [pid, thread] : threads) sum += used[profile.threads[thread].process];
        double share = sum > 0 ? rest / sum : 0;
        for (auto [pid, thread] : threads)
            charge(thread, share * used[profile.threads[thread].process], cause);
    }
    if (rest > negligible) charge(add_unknown_process(profile), rest, cause);
}

std::vector<Balancer::Group> Balancer::make_groups(const Profile& profile) const {
    std::vector<double> used(profile.processes.size());
    for (const Thread& thread : profile.threads)
        used[thread.process] += sum_of(thread.samples.values[cpu_]);
    std::vector<std::vector<Balance>> by_thread(profile.threads.size());
    for (const Balance& balance : balances_) {
        used[profile.threads[balance.thread].process] += real(balance.cpu);
        by_thread[balance.thread].push_back(balance);
    }
    std::vector<Group> groups(profile.processes.size());
    std::map<std::string_view, Index> first_short;
    for (Index thread = 0; thread < profile.threads.size(); thread++) {
        Index process = profile.threads[thread].process;
        if (used[process] < kShort)
            process =
                first_short.try_emplace(profile.processes[process].name, process).first->second;
        groups[process].threads.push_back(thread);
        for (const Balance& balance : by_thread[thread])
            groups[process].balances.push_back(balance);
    }
    return groups;
}

double Balancer::Sums::error() const {
    constexpr double kDeviations = 3;
    return kDeviations * square_root(variance);
}

Balancer::Sums Balancer::add_up(std::span<const Rows> rows) const {
    // A heavier sample stands for a long system call, whose length is not in doubt.
    double longest_interval = real(std::max(interval_, 10 * kMillisecond));
    Sums sums;
    for (auto [samples, begin, end] : rows) {
        for (size_t row = begin; row < end; row++) {
            double weight = real(samples->values[cpu_][row]);
            sums.recorded += weight;
            if (!is_sampled(*samples, row)) continue;
            sums.sampled += weight;
            sums.variance += weight * std::min(weight, longest_interval);
        }
    }
    return sums;
}

double Balancer::scale(std::span<const Rows> rows, Sums sums, double change) const {
    if (sums.sampled == 0 || change == 0) return 0;
    // Samples keep some weight even if the clocks deny all of it.
    constexpr double kLeastFactor = 0.01;
    double factor = std::max(1 + change / sums.sampled, kLeastFactor);
    for (auto [samples, begin, end] : rows) {
        for (size_t row = begin; row < end; row++) {
            if (!is_sampled(*samples, row)) continue;
            int64_t& weight = samples->values[cpu_][row];
            int64_t old = std::exchange(weight, std::max<int64_t>(whole(real(weight) * factor), 1));
            if (wall_ == kNone) continue;
            int64_t& wall = samples->values[wall_][row];
            wall = bounded(wall - old) + weight;
        }
    }
    return (factor - 1) * sums.sampled;
}

double Balancer::fit(std::span<const Rows> rows, Sums sums, double balance) const {
    bool is_close = std::abs(balance) <= kTolerance * sums.recorded;
    return is_close ? 0 : scale(rows, sums, std::min(balance, sums.error()));
}

// Ticks can miss one phase of a program more than another, as when the scheduler lets its short
// bursts begin just after a tick. Fitting each stretch by itself keeps that time in its phase.
double Balancer::fit_stretches(Samples& samples, std::span<const Balance> balances) const {
    double change = 0;
    double balance = 0;
    Rows stretch{&samples};
    Sums sums;
    for (size_t i = 0; i < balances.size(); i++) {
        bool is_last = i + 1 == balances.size();
        Rows more{&samples, stretch.end, stretch.end};
        while (more.end < samples.time.size() && samples.time[more.end] <= balances[i].time)
            more.end++;
        Sums added = add_up({&more, 1});
        sums = {sums.recorded + added.recorded, sums.sampled + added.sampled,
                sums.variance + added.variance};
        stretch.end = more.end;
        balance += real(balances[i].cpu);
        // A larger balance may be a system call whose sample is still to come.
        if (!is_last && (sums.sampled < kShort || std::abs(balance) > sums.error())) continue;
        change += fit({&stretch, 1}, std::exchange(sums, {}), std::exchange(balance, 0));
        stretch.begin = stretch.end;
    }
    return change;
}

double Balancer::fit_threads(Profile& profile, const Group& group) const {
    double change = 0;
    std::vector<Rows> short_threads;
    double short_balance = 0;
    std::vector<Balance> own;
    for (auto next = group.balances.begin(); next != group.balances.end();) {
        Index thread = next->thread;
        double balance = 0;
        for (own.clear(); next != group.balances.end() && next->thread == thread; ++next) {
            if (!next->is_of_thread || next->cause != WalkEnd::kByChance) continue;
            own.push_back(*next);
            balance += real(next->cpu);
        }
        Samples& samples = profile.threads[thread].samples;
        if (sum_of(samples.values[cpu_]) + balance >= kShort) {
            change += fit_stretches(samples, own);
        } else if (!own.empty()) {
            short_threads.push_back({&samples, 0, samples.time.size()});
            short_balance += balance;
        }
    }
    return change + fit(short_threads, add_up(short_threads), short_balance);
}

void Balancer::settle(Profile& profile, Group& group, const StackFor& stack_for) const {
    double by_chance = -fit_threads(profile, group);
    double of_process = 0;
    double explained = 0;
    for (const Balance& balance : group.balances) {
        (balance.cause == WalkEnd::kByChance ? by_chance : explained) += real(balance.cpu);
        if (balance.cause == WalkEnd::kByChance && !balance.is_of_thread)
            of_process += real(balance.cpu);
    }
    std::vector<Rows> rows;
    for (Index thread : group.threads) {
        Samples& samples = profile.threads[thread].samples;
        rows.push_back({&samples, 0, samples.time.size()});
    }
    Sums sums = add_up(rows);
    double net = by_chance + explained;
    double negligible = kTolerance * (sums.recorded + net);
    if (std::abs(net) <= negligible) return;

    by_chance -= std::clamp(of_process, 0.0, sums.error());
    by_chance = by_chance > (sums.sampled > 0 ? negligible : 0) ? by_chance : 0;
    explained = std::max(explained, 0.0);
    double change = net - by_chance - explained;
    // A surplus that the samples cannot give up comes out of the rows.
    double left = change - scale(rows, sums, change);
    explained = std::max(explained + std::min(left, 0.0), 0.0);
    turn_into_shortfalls(group.balances, by_chance, explained);
    add_rows(profile, group.balances, stack_for);
}

void Balancer::add_rows(Profile& profile, std::span<const Balance> shortfalls,
                        const StackFor& stack_for) const {
    for (auto next = shortfalls.begin(); next != shortfalls.end();) {
        Index thread = next->thread;
        Samples added;
        added.values.resize(profile.metrics.size());
        for (; next != shortfalls.end() && next->thread == thread; ++next) {
            added.set_labels(added.time.size(), next->labels);
            added.time.push_back(std::max(next->time, added.time.empty() ? 0 : added.time.back()));
            added.stack.push_back(stack_for(next->cause));
            if (has_cpus_) added.cpus.push_back(0);
            for (Index metric = 0; metric < added.values.size(); metric++)
                added.values[metric].push_back(metric == cpu_ || metric == wall_ ? next->cpu : 0);
        }
        profile.threads[thread].samples.merge(added);
    }
}

}  // namespace sonde::profile
