#include "perf/spread.hpp"

#include <algorithm>
#include <cerrno>

#include "perf/diagnosis.hpp"
#include "perf/words.hpp"

namespace sonde::perf {
namespace {

struct Request {
    const Scope& scope;
    std::span<const Builder> members;
    std::vector<int> cpus;
    Kernel& kernel;

    /// Adds a group for each CPU.
    Result<> open(int id, std::vector<Opened>& all) const {
        for (int cpu : cpus) {
            Opened opened{cpu, {}};
            for (const Builder& member : members) {
                const Event* leader = opened.events.empty() ? nullptr : opened.events.data();
                perf_event_attr attributes = member.attributes();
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

    /// A thread that is born meanwhile may or may not have inherited the events, so then it starts
    /// again. The last try stands: it can miss such a thread, but counts none twice.
    Result<> open_process(std::vector<Opened>& all) const {
        constexpr int kTries = 8;
        Result<std::vector<std::string>> listed = threads();
        for (int tries = 0; listed && tries < kTries; tries++) {
            all.clear();
            for (const std::string& tid : *listed) {
                Result<> opened = open(static_cast<int>(number_in(tid).value_or(0)), all);
                if (!opened && opened.error().code != ESRCH) return opened;
            }
            auto before = std::exchange(listed, threads());
            if (listed && std::ranges::includes(*before, *listed)) break;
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
};

}  // namespace

Result<std::vector<Opened>> open_across(const Scope& scope, std::span<const Builder> members,
                                        bool has_rings, Kernel& kernel) {
    using enum Scope::Kind;
    if (members.empty()) return Error{"a group needs an event", EINVAL, Cause::kInvalid};
    // To the kernel, -1 would mean every process.
    if (scope.id < 0)
        return Error{"there is no thread or process " + std::to_string(scope.id), ESRCH,
                     Cause::kNoTarget};
    bool is_wide = scope.kind == kCpus || scope.kind == kCgroup;
    bool inherits = scope.kind == kProcess || members[0].attributes().inherit;
    Request request{scope, members, {scope.only_cpu}, kernel};
    if (scope.only_cpu == -1 && (is_wide || (has_rings && inherits))) {
        auto cpus = members[0].cpus().empty() ? online_cpus(kernel) : members[0].cpus();
        if (!cpus) return cpus.error();
        request.cpus = *std::move(cpus);
    }
    std::vector<Opened> all;
    Result<> opened = scope.kind == kProcess  ? request.open_process(all)
                      : scope.kind == kCgroup ? request.open_cgroup(all)
                                              : request.open(is_wide ? -1 : scope.id, all);
    if (!opened) return opened.error();
    return all;
}

Result<> control_all(std::span<Event> leaders, unsigned long request) {
    Result<> first;
    for (Event& leader : leaders) {
        if (Result<> status = leader.control(request); !status && first) first = status;
    }
    return first;
}

}  // namespace sonde::perf
