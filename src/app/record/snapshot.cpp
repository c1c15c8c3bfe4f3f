#include "app/record/snapshot.hpp"

#include "app/launch/command.hpp"
#include "app/record/engines.hpp"
#include "engines/suspend/snapshot.hpp"
#include "os/clock.hpp"
#include "tracking/side_files/watcher.hpp"

namespace sonde::record {

Result<formats::Snapshot> take_snapshot(uint32_t pid, debuginfo::Options options,
                                        const runtimes::RuntimeKinds& kinds, Feedback& feedback) {
    namespace suspend = engines::suspend;
    SONDE_TRY(debugger::check_observable(pid));
    SONDE_TRY(debugger::check_stoppable(pid));
    launch::raise_descriptor_limit();
    profile::Builder builder;
    formats::Snapshot snapshot;
    {
        SONDE_ASSIGN(auto debugger, create_harmless_debugger());
        side_files::Watcher watcher(builder, {}, feedback);
        tracking::Tracker tracker(watcher, {.start = monotonic_now(), .interval = 1});
        // The callback reads the perf map first, so that its symbols are dated before the stacks.
        auto [states, waits] =
            suspend::take_snapshot(pid, *debugger, tracker, kinds, [&] { watcher.finish(); });
        snapshot.states = std::move(states);
        for (const auto& [tid, wait] : waits)
            snapshot.awaited[tid] = {wait.owner, wait.kind == journal::WaitKind::kJoin,
                                     wait.timeout != INT64_MAX || wait.deadline != INT64_MAX};
        watcher.finish();
        options.held_files = tracker.modules().held_files();
    }
    if (snapshot.states.empty()) return fail("process {} has exited", pid);
    SONDE_ASSIGN(profile::RawProfile raw_profile, builder.finish());
    debuginfo::symbolicate(raw_profile, options, feedback);
    snapshot.profile = apply_symbols(std::move(raw_profile));
    return snapshot;
}

}  // namespace sonde::record
