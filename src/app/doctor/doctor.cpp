#include "app/doctor/doctor.hpp"

#include "app/record/engine_choice.hpp"
#include "app/record/recording.hpp"
#include "engines/preload/preloading.hpp"

namespace sonde::doctor {
namespace {

Result<std::string> judge(const Result<record::Saved>& saved) {
    if (!saved) return saved.error();
    const profile::Recording& recording = saved->profile.recording;
    size_t samples = 0;
    for (const profile::Thread& thread : saved->profile.threads)
        samples += thread.samples.time.size();
    if (samples == 0)
        return fail("it starts, but takes no samples{}",
                    recording.warnings.empty() ? "" : ": " + recording.warnings[0]);
    return format("{} [{}]", counted(samples, "sample"), recording.engine);
}

Result<std::string> try_engine(std::string_view engine, const std::vector<std::string>& workload) {
    SONDE_ASSIGN(engines::preload::DropFolder folder, engines::preload::DropFolder::create());
    return run_trial([&] {
        Feedback quiet;
        Result<std::string> verdict = std::string();
        record::record({.command = workload,
                        .engine = std::string(engine),
                        .output = folder.path() + "/trial.folded",
                        .is_trial = true},
                       quiet, [&](const Result<record::Saved>& saved) { verdict = judge(saved); });
        return verdict;
    });
}

}  // namespace

std::vector<Finding> examine_machine(const std::vector<std::string>& workload) {
    std::vector<Finding> findings;
    for (std::string_view engine : record::engines_for(engines::Measure::kTime))
        findings.emplace_back(Finding::of(engine, try_engine(engine, workload))).is_engine = true;
    for (Finding& finding : examine_system()) findings.push_back(std::move(finding));
    return findings;
}

}  // namespace sonde::doctor
