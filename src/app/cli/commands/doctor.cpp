#include <algorithm>
#include <atomic>

#include "app/cli/subcommand.hpp"
#include "app/doctor/doctor.hpp"
#include "app/launch/command.hpp"
#include "app/launch/signals/signals.hpp"
#include "os/environment.hpp"

namespace sonde::cli {
namespace {

/// Not by std::clock, which counts wall time on Windows, and so ends too early on a busy machine.
void burn_cpu_time() {
    auto used = [] {
        launch::CpuTimes times = launch::cpu_times_of(own_process_id());
        return times.user + times.kernel;
    };
    // The rounds are limited too, in case the system does not tell the time used.
    Nanoseconds end = used() + 100 * kMillisecond;
    for (int round = 0; round < 1000 && used() < end; round++) {
        for (std::atomic<int> count = 0; count < 200'000;) count++;
    }
}

class Doctor final : public Subcommand {
public:
    Description describe() override {
        return {"doctor",
                "Try each engine, and give the cause and remedy for any that fails",
                "Exits with 0 if at least one engine works.",
                {{"--be-the-workload", "", "", &is_workload_}}};
    }

    int run(Console& console) override {
        if (is_workload_) {
            burn_cpu_time();
            return 0;
        }
        std::vector<doctor::Finding> findings =
            doctor::examine_machine({own_program(), "doctor", "--be-the-workload"});
        std::string text;
        for (const doctor::Finding& finding : findings)
            text += format("{:<8} {:<6} {}\n", finding.subject, finding.works ? "works" : "fails",
                           printable(finding.text));
        auto chosen = std::ranges::find_if(findings, [](const doctor::Finding& finding) {
            return finding.is_engine && finding.works;
        });
        text += chosen != findings.end()
                    ? format("\nsonde record will use the {} engine.\n", chosen->subject)
                    : "\nNo engine works here.\n";
        if (Result<> written = print_out(text); !written)
            return console.fail(written.error().message);
        return chosen != findings.end() ? 0 : kFailure;
    }

private:
    bool is_workload_ = false;
};

}  // namespace

std::unique_ptr<Subcommand> make_doctor() { return std::make_unique<Doctor>(); }

}  // namespace sonde::cli
