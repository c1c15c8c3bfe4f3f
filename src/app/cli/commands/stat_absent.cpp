#include "app/cli/subcommand.hpp"

namespace sonde::cli {
namespace {

class Stat final : public Subcommand {
public:
    Description describe() override {
        return {"stat", "Count events (only on Linux)", "", {}, &command_};
    }
    int run(Console& console) override {
        return console.fail("stat needs perf_event, which only Linux has");
    }

private:
    std::vector<std::string> command_;
};

}  // namespace

std::unique_ptr<Subcommand> make_stat() { return std::make_unique<Stat>(); }

}  // namespace sonde::cli
