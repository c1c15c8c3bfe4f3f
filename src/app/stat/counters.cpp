#include "app/stat/counters.hpp"

#include <algorithm>

namespace sonde::stat {
namespace {

Result<std::vector<perf::Group>> open_parts(const EventGroup& group,
                                            std::span<const perf::Scope> scopes,
                                            perf::Kernel& kernel) {
    std::vector<perf::Group> parts;
    for (const perf::Scope& scope : scopes) {
        SONDE_ASSIGN(perf::Group part, perf::Group::open(group.members, scope, kernel));
        parts.push_back(std::move(part));
    }
    return parts;
}

/// False if that would go against a modifier, or leave a count that is always zero.
bool leave_out_kernel(EventGroup& group) {
    bool is_possible = std::ranges::all_of(group.members, [](const perf::Builder& member) {
        const perf_event_attr& attributes = member.attributes();
        return attributes.exclude_kernel ||
               (!member.needs_kernel() && !attributes.exclude_user && !attributes.exclude_hv);
    });
    for (size_t i = 0; is_possible && i < group.members.size(); i++) {
        // A clock runs on in the kernel all the same.
        group.rows[i].lacks_kernel |=
            !group.members[i].attributes().exclude_kernel && !group.members[i].is_clock();
        group.members[i].user_only();
    }
    return is_possible;
}

}  // namespace

Result<Counters> Counters::open(std::span<EventGroup> groups, std::span<const perf::Scope> scopes,
                                perf::Kernel& kernel) {
    Counters counters;
    std::optional<Error> refusal;
    std::vector<perf::CoreKind> kinds = perf::core_kinds(kernel);
    for (EventGroup& group : groups) {
        if (group.members.empty()) continue;
        auto parts = open_parts(group, scopes, kernel);
        if (!parts && parts.error().cause == Cause::kParanoid && leave_out_kernel(group)) {
            // Some units cannot leave the kernel out.
            auto second = open_parts(group, scopes, kernel);
            if (second || second.error().cause != Cause::kInvalid) parts = std::move(second);
        }
        if (parts) {
            const perf::CoreKind* kind = perf::kind_named_in(group.members, kinds);
            counters.opened_.push_back(
                {&group, *std::move(parts), kind != nullptr ? kind->pmu : ""});
            if (kind != nullptr)
                SONDE_TRY(counters.open_timers(*kind, group.members[0], scopes, kernel));
            continue;
        }
        Cause cause = parts.error().cause;
        if (cause == Cause::kParanoid || cause == Cause::kPermission) {
            refusal = refusal.value_or(parts.error());
        } else if (cause != Cause::kUnsupported && cause != Cause::kInvalid &&
                   cause != Cause::kBusy) {
            return within("cannot count", parts.error());
        }
        set_aside(group, parts.error(), parts.error().context());
    }
    if (counters.opened_.empty() && refusal) return within("cannot count", *refusal);
    return counters;
}

Result<> Counters::open_timers(const perf::CoreKind& kind, const perf::Builder& leader,
                               std::span<const perf::Scope> scopes, perf::Kernel& kernel) {
    auto [timers, is_new] = timers_.try_emplace(kind.pmu);
    if (!is_new) return {};
    perf::Builder event = perf::Builder::software(PERF_COUNT_SW_DUMMY).user_only();
    event.attributes().inherit = leader.attributes().inherit;
    event.attributes().enable_on_exec = leader.attributes().enable_on_exec;
    for (const perf::Scope& scope : scopes) {
        for (int cpu : kind.cpus) {
            SONDE_ASSIGN(perf::Counter timer,
                         perf::Counter::open(event, scope.on_cpu(cpu), kernel));
            timers->second.push_back(std::move(timer));
        }
    }
    return {};
}

uint64_t Counters::time_on(const std::string& core_kind) {
    uint64_t time = 0;
    for (const perf::Counter& timer : timers_[core_kind]) {
        if (auto reading = timer.read()) time += reading->time_running;
    }
    return time;
}

// The timers start last and stop first, so that they make no count look incomplete.
Result<> Counters::enable() {
    for (Opened& opened : opened_) {
        for (perf::Group& part : opened.parts) SONDE_TRY(part.enable());
    }
    for (auto& [kind, timers] : timers_) {
        for (perf::Counter& timer : timers) SONDE_TRY(timer.enable());
    }
    return {};
}

void Counters::collect() {
    for (auto& [kind, timers] : timers_) {
        for (perf::Counter& timer : timers) std::ignore = timer.disable();
    }
    for (Opened& opened : opened_) {
        for (perf::Group& part : opened.parts) std::ignore = part.disable();
    }
    for (auto& [group, parts, core_kind] : opened_) {
        std::vector<perf::Reading> sums(group->rows.size());
        std::optional<Error> failure;
        for (perf::Group& part : parts) {
            auto readings = part.read();
            if (!readings) failure = readings.error();
            for (size_t i = 0; readings && i < sums.size(); i++) sums[i] += (*readings)[i];
        }
        uint64_t time_on_kind = core_kind.empty() ? 0 : time_on(core_kind);
        for (size_t i = 0; i < sums.size(); i++) {
            sums[i].time_enabled = std::max(sums[i].time_enabled, time_on_kind);
            Row& row = group->rows[i];
            // A target that has slept all along has truly caused none.
            Result<uint64_t> value = failure                     ? *failure
                                     : sums[i].time_enabled == 0 ? 0
                                                                 : sums[i].value();
            if (value)
                row.values.push_back(static_cast<double>(*value) * group->members[i].scale());
            row.status = row.values.empty() ? Row::Status::kNeverRan : Row::Status::kCounted;
            row.reason = row.values.empty() ? value.error().message : "";
            row.time_enabled += sums[i].time_enabled;
            row.time_running += sums[i].time_running;
        }
    }
}

}  // namespace sonde::stat
