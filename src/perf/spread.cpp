#include "perf/spread.hpp"

#include <algorithm>
#include <cerrno>

#include "perf/abi.hpp"
#include "perf/diagnosis.hpp"
#include "perf/words.hpp"
#include "sonde/perf/cores.hpp"

namespace sonde::perf {
namespace {

/// Where one copy of a group is opened.
struct Place {
    int cpu = -1;
    Timing timing = Timing::kWhole;
    /// The kind of core to open its hardware events for. Null to leave them as they are.
    const CoreKind* kind = nullptr;
};

bool counts_on_cores(const Builder& event) {
    return is_generic(event.attributes()) || event.attributes().type == PERF_TYPE_RAW;
}

/// Decides on the places of a group. `kinds` must outlive them.
struct Placement {
    const Scope& scope;
    std::span<const Builder> members;
    std::span<const CoreKind> kinds;
    const CoreKind* named = kind_named_in(members, kinds);

    bool is_wide() const {
        return scope.kind == Scope::Kind::kCpus || scope.kind == Scope::Kind::kCgroup;
    }

    Result<std::vector<Place>> on_each_cpu(Kernel& kernel) const {
        Result<std::vector<int>> cpus = scope.only_cpu != -1        ? std::vector{scope.only_cpu}
                                        : named != nullptr          ? named->cpus
                                        : members[0].cpus().empty() ? online_cpus(kernel)
                                                                    : members[0].cpus();
        if (!cpus) return cpus.error();
        // Given a CPU, the kernel finds the right PMU for a generic event, but not for a raw one.
        bool needs_kind =
            named != nullptr || std::ranges::any_of(members, [](const Builder& member) {
                return member.attributes().type == PERF_TYPE_RAW;
            });
        std::vector<Place> places;
        for (int cpu : *cpus) {
            if (named != nullptr && !named->has_cpu(cpu))
                return Error{"CPU " + std::to_string(cpu) + " is not of the kind " + named->pmu,
                             ENOENT, Cause::kUnsupported};
            auto kind = std::ranges::find_if(kinds, [&](const auto& k) { return k.has_cpu(cpu); });
            places.push_back({cpu, is_wide() ? Timing::kWhole : Timing::kPartial,
                              needs_kind && kind != kinds.end() ? &*kind : nullptr});
        }
        return places;
    }

    /// For a thread, wherever it runs.
    std::vector<Place> on_any_cpu() const {
        if (named != nullptr) return {{-1, Timing::kPartial, named}};
        std::vector<Place> places;
        for (const CoreKind& kind : kinds) {
            if (std::ranges::any_of(members, counts_on_cores))
                places.push_back({-1, places.empty() ? Timing::kWhole : Timing::kRepeat, &kind});
        }
        if (places.empty()) places.emplace_back();
        return places;
    }
};

struct Request {
    const Scope& scope;
    std::span<const Builder> members;
    std::vector<Place> places;
    Kernel& kernel;

    /// Adds a group for each place.
    Result<> open(int id, std::vector<Opened>& all) const {
        for (auto [cpu, timing, kind] : places) {
            Opened opened{cpu, timing, {}};
            for (const Builder& member : members) {
                const Event* leader = opened.events.empty() ? nullptr : opened.events.data();
                perf_event_attr attributes = member.attributes();
                if (kind != nullptr && (attributes.type != PERF_TYPE_RAW || member.cpus().empty()))
                    attributes = kind->own_version_of(attributes);
                // Members run whenever their leader does, so that one call starts all at once.
                attributes.disabled = leader == nullptr;
                if (leader != nullptr) attributes.pinned = attributes.exclusive = false;
                attributes.inherit =
                    members[0].attributes().inherit || scope.kind == Scope::Kind::kProcess;
                auto event = Event::open(attributes, {id, cpu, scope.kind == Scope::Kind::kCgroup},
                                         kernel, leader);
                if (!event) return event.error().within(member.name());
                opened.events.push_back(*std::move(event));
            }
            all.push_back(std::move(opened));
        }
        return {};
    }

    /// None if the process is gone.
    Result<std::vector<std::string>> threads() const {
        std::vector<std::string> names;
        std::string process = scope.id == 0 ? "self" : std::to_string(scope.id);
        int status = kernel.list(("/proc/" + process + "/task").c_str(), names);
        if (status < 0 && status != -ENOENT)
            return plain_failure("listing the process's threads", -status);
        std::ranges::sort(names);
        return names;
    }

    /// Whether the threads that are not in `known` end soon. Updates `listed`.
    bool outlast_newcomers(const std::vector<std::string>& known,
                           Result<std::vector<std::string>>& listed) const {
        constexpr int kMostMilliseconds = 10;
        listed = threads();
        if (!listed) return false;
        std::vector<std::string> newcomers;
        std::ranges::set_difference(*listed, known, std::back_inserter(newcomers));
        for (int waited = 0; !newcomers.empty() && waited < kMostMilliseconds; waited++) {
            kernel.poll({}, 1);
            listed = threads();
            if (!listed) return false;
            std::erase_if(newcomers, [&](const auto& tid) {
                return !std::ranges::binary_search(*listed, tid);
            });
        }
        return newcomers.empty();
    }

    /// A thread that is born meanwhile may or may not have inherited the events, and nothing tells
    /// which. Unless it ends before the events can be enabled, this starts again.
    Result<> open_process(std::vector<Opened>& all) const {
        constexpr int kTries = 50;
        Result<std::vector<std::string>> listed = threads();
        for (int tries = 0; listed; tries++) {
            if (tries == kTries)
                return Error{"process " + std::to_string(scope.id) +
                                 " starts threads so often that some would be missed. Count it "
                                 "from its start, or count its cgroup",
                             EAGAIN};
            all.clear();
            for (const std::string& tid : *listed) {
                Result<> opened = open(static_cast<int>(number_in(tid).value_or(0)), all);
                if (!opened && opened.error().code != ESRCH) return opened;
            }
            if (std::vector<std::string> known = *listed; outlast_newcomers(known, listed)) break;
        }
        if (!listed) return listed.error();
        if (all.empty())
            return Error{"there is no process " + std::to_string(scope.id), ESRCH,
                         Cause::kNoTarget};
        return {};
    }

    Result<> open_cgroup(std::vector<Opened>& all) const {
        int folder = kernel.open_folder(scope.folder.c_str());
        if (folder < 0) {
            Error error = plain_failure("opening the cgroup " + scope.folder, -folder);
            if (error.cause == Cause::kOther) error.cause = Cause::kNoTarget;
            return error;
        }
        Result<> opened = open(folder, all);
        kernel.close(folder);
        return opened;
    }

    Result<std::vector<Opened>> open_scope() const {
        using enum Scope::Kind;
        std::vector<Opened> all;
        Result<> opened = scope.kind == kProcess  ? open_process(all)
                          : scope.kind == kCgroup ? open_cgroup(all)
                                                  : open(scope.kind == kCpus ? -1 : scope.id, all);
        if (!opened) return opened.error();
        return all;
    }
};

}  // namespace

Result<std::vector<Opened>> open_across(const Scope& scope, std::span<const Builder> members,
                                        bool has_rings, Kernel& kernel) {
    if (members.empty()) return Error{"a group needs an event", EINVAL, Cause::kInvalid};
    // To the kernel, -1 would mean every process.
    if (scope.id < 0)
        return Error{"there is no thread or process " + std::to_string(scope.id), ESRCH,
                     Cause::kNoTarget};
    bool needs_pmu = std::ranges::any_of(members, [](const Builder& member) {
        return counts_on_cores(member) || member.attributes().type >= PERF_TYPE_MAX;
    });
    std::vector<CoreKind> kinds = needs_pmu ? core_kinds(kernel) : std::vector<CoreKind>();
    Placement placement{scope, members, kinds};
    bool inherits = scope.kind == Scope::Kind::kProcess || members[0].attributes().inherit;
    if (scope.only_cpu == -1 && !placement.is_wide() && !(has_rings && inherits)) {
        Request request{scope, members, placement.on_any_cpu(), kernel};
        auto opened = request.open_scope();
        // Before Linux 6.6, arm64 cannot name a kind in a generic event, but finds it from a CPU.
        if (opened || request.places.size() == 1 || opened.error().cause != Cause::kUnsupported)
            return opened;
    }
    auto places = placement.on_each_cpu(kernel);
    if (!places) return places.error();
    return Request{scope, members, *std::move(places), kernel}.open_scope();
}

Result<> control_all(std::span<Event> leaders, unsigned long request) {
    Result<> first;
    for (Event& leader : leaders) {
        if (Result<> status = leader.control(request); !status && first) first = status;
    }
    return first;
}

}  // namespace sonde::perf
