#include <algorithm>
#include <atomic>
#include <ctime>

#include "app/cli/subcommand.hpp"
#include "app/doctor/doctor.hpp"
#include "app/launch/signals/signals.hpp"
#include "os/environment.hpp"

namespace sonde::cli {
namespace {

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
            while (std::clock() < CLOCKS_PER_SEC / 10) {
                for (std::atomic<int> count = 0; count < 10'000;) count++;
            }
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
