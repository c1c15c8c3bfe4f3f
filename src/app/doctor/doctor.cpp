#include "app/doctor/doctor.hpp"

#include "app/record/capture/engine_choice.hpp"
#include "app/record/preloading/preloading.hpp"
#include "app/record/recording.hpp"

namespace sonde::doctor {
namespace {

Result<std::string> judge(const Result<record::Saved>& saved) {
    if (!saved) {
        // Without the words that say which engine it was.
        std::string_view message = saved.error().message;
        if (message.starts_with("cannot record with"))
            message.remove_prefix(message.find(": ") + 2);
        return Error{std::string(message)};
    }
    const profile::Recording& recording = saved->profile.recording;
    size_t samples = 0;
    for (const profile::Thread& thread : saved->profile.threads)
        samples += thread.samples.time.size();
    if (samples == 0)
        return fail("it starts, but takes no samples{}",
                    recording.warnings.empty() ? "" : ": " + recording.warnings[0]);
    return format("{} [{}]", counted(samples, "sample"), recording.engine);
}

Result<std::string> try_engine(record::Engine engine, const std::vector<std::string>& workload) {
    SONDE_ASSIGN(record::DropFolder folder, record::DropFolder::create());
    return run_trial([&] {
        Feedback quiet;
        Result<std::string> verdict = std::string();
        record::record(
            {.command = workload, .engine = engine, .output = folder.path() + "/trial.folded"},
            quiet, [&](const Result<record::Saved>& saved) { verdict = judge(saved); });
        return verdict;
    });
}

}  // namespace

std::vector<Finding> examine_machine(const std::vector<std::string>& workload) {
    std::vector<Finding> findings;
    for (record::Engine engine : record::system_engines())
        findings
            .emplace_back(
                Finding::of(record::kEngineNames[raw(engine)], try_engine(engine, workload)))
            .is_engine = true;
    for (Finding& finding : examine_system()) findings.push_back(std::move(finding));
    return findings;
}

}  // namespace sonde::doctor
