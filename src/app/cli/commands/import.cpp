#include "app/cli/shared_options.hpp"
#include "app/launch/signals/signals.hpp"

namespace sonde::cli {
namespace {

class Import final : public Subcommand {
public:
    Description describe() override {
        std::vector<Option> options{
            {"FILE", "", "A perf.data or an ETW log, or - for standard input (perf.data)",
             Files{&paths_, false}},
            {"-o,--output", "FILE", "Where to save; the ending picks the format (profile.json.gz)",
             &output_},
            {"-s,--save-only", "", "Save the profile, and start no server on a terminal",
             &saves_only_},
            {"--user-etl", "FILE", "Add this log of ETW's user-mode providers", &user_log_},
            {"--override-arch", "NAME", "The CPU that an ETW log's binaries are for",
             Choice{&cpu_, {"x86_64", "x86", "arm64", "aarch64"}}}};
        input_.add_to(options);
        view_flags_.add_to(options);
        server_.add_to(options);
        return {"import", "Turn another tool's recording into a profile that carries its symbols",
                "report, load and diff read such a recording too, without saving it.",
                std::move(options)};
    }

    int run(Console& console) override {
        if (paths_.empty()) paths_ = {"perf.data"};
        const formats::Format* chosen = formats::format_for(output_);
        Result<> usage =
            chosen != nullptr
                ? input_.settle()
                : fail("cannot tell which format \"{}\" should have. Use one of the endings {}",
                       output_, formats::known_endings());
        if (usage && !user_log_.empty() && paths_.size() > 1)
            usage = fail("--user-etl goes with one log");
        auto server = usage ? server_.settle(input_.symbols()) : usage.error();
        if (!server) return console.fail(server.error().message, kUsageError);
        Result<> status = convert(*chosen, *std::move(server), console);
        return status ? 0 : console.fail(status.error().message);
    }

private:
    Result<> convert(const formats::Format& chosen, serve::Options server, Console& console) const {
        launch::survive_file_size_limit();
        SONDE_TRY(check_output(output_, paths_));
        SONDE_TRY(check_output(output_, std::array{user_log_, input_.symbols().program}));
        SONDE_ASSIGN(
            InputFlags::Loaded loaded,
            input_.load(paths_, console,
                        {view_flags_.views(), view_flags_.marks_switches(),
                         object::cpu_named(cpu_ == "arm64" ? "aarch64" : cpu_), user_log_}));
        profile::Profile& profile = loaded.profile;
        if (!view_flags_.name().empty()) profile.recording.name = view_flags_.name();
        formats::TextOptions text;
        server.metric = text.metric = loaded.metric;
        console.progress("saving", 0, 0);
        SONDE_TRY(
            write_out(output_, [&](Output& file) { return chosen.write(profile, text, file); }));
        print_summary(profile, loaded.metric, output_, console);
        if (saves_only_ || profile.stacks.empty() || !is_terminal(Stream::kError)) return {};
        return serve::serve(profile, server, console);
    }

    std::vector<std::string> paths_;
    std::string output_ = "profile.json.gz";
    std::string user_log_;
    std::string cpu_;
    bool saves_only_ = false;
    InputFlags input_;
    ViewFlags view_flags_;
    ServerFlags server_;
};

}  // namespace

std::unique_ptr<Subcommand> make_import() { return std::make_unique<Import>(); }

}  // namespace sonde::cli
