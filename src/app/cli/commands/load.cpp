#include "app/cli/shared_options.hpp"

namespace sonde::cli {
namespace {

class Load final : public Subcommand {
public:
    Description describe() override {
        std::vector<Option> options{
            {"FILE", "", "Profiles or journals, recognised by their content; several are merged",
             Files{&paths_}}};
        server_.add_to(options);
        input_.add_to(options);
        return {
            "load", "Show a profile in the browser, through a local server",
            "The server also gives the Firefox Profiler the profile, its source and its assembly.",
            std::move(options)};
    }

    int run(Console& console) override {
        Result<> usage = input_.settle();
        auto options = usage ? server_.settle(input_.symbols()) : usage.error();
        if (!options) return console.fail(options.error().message, kUsageError);
        auto loaded = input_.load(paths_, console);
        if (!loaded) return console.fail(loaded.error().message);
        for (const std::string& line : formats::summarize(loaded->profile, loaded->metric))
            console.note(line);
        options->metric = loaded->metric;
        options->is_loaded = true;
        options->on_ready = print_address;
        Result<> served = serve::serve(loaded->profile, *options, console);
        return served ? 0 : console.fail(served.error().message);
    }

private:
    std::vector<std::string> paths_;
    InputFlags input_;
    ServerFlags server_;
};

}  // namespace

std::unique_ptr<Subcommand> make_load() { return std::make_unique<Load>(); }

}  // namespace sonde::cli
