#include "app/cli/subcommand.hpp"

namespace sonde::cli {
namespace {

class Top final : public Subcommand {
public:
    Description describe() override {
        return {"top",
                "Watch a profile live (only on Linux)",
                "",
                {{"-p,--pid", "PID", "", Texts{&ignored_}},
                 {"--cgroup", "DIR", "", Texts{&ignored_}},
                 {"-a,--all", "", "", &is_ignored_}},
                &ignored_};
    }
    int run(Console& console) override {
        return console.fail(
            "this build has no top, which needs Linux and ncursesw. Use sonde record, and then "
            "sonde report");
    }

private:
    std::vector<std::string> ignored_;
    bool is_ignored_ = false;
};

}  // namespace

std::unique_ptr<Subcommand> make_top() { return std::make_unique<Top>(); }

}  // namespace sonde::cli
