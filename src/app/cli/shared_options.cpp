#include "app/cli/shared_options.hpp"

#include "debuginfo/servers/nt_symbol_path.hpp"
#include "formats/text/excerpt.hpp"
#include "os/environment.hpp"
#include "profile/costs.hpp"
#include "profile/filter.hpp"
#include "profile/merge.hpp"

#include "runtimes/python/python.hpp"
#include "runtimes/ruby/ruby.hpp"

namespace sonde::cli {

namespace ruby = runtimes::ruby;
void print_summary(const profile::Profile& profile, Index metric, const std::string& path,
                   Console& console) {
    formats::TextOptions text{.limit = 10, .width = 160};
    text.metric = metric;
    fit_to(Stream::kError, text);
    if (!profile.stacks.empty()) {
        std::ignore = console.write(as_bytes("\n"));
        std::optional<profile::Profile> at_work;
        if (profile.metric_named("blocking") != kNone)
            drop_idle_waits(at_work.emplace(formats::excerpt(profile)));
        std::ignore = formats::write_top(at_work ? *at_work : profile, text, console);
        std::ignore = console.write(as_bytes("\n"));
    }
    for (const std::string& line : formats::summarize(profile, metric)) console.note(line);
    console.note("saved " + path);
}

void print_address(const std::string& address) {
    // A person has seen it already.
    if (!is_terminal(Stream::kOut)) std::ignore = print_out(address + "\n");
}

Option source_folders_option(std::vector<std::string>& folders) {
    return {"--source-dir", "DIR",
            "Read source text only under here (repeatable; the working folder and /usr/include)",
            Folders{&folders}};
}

Option embed_source_option(bool& embeds) {
    return {"--embed-source", "", "Put source text and assembly into an HTML file", &embeds};
}

Option full_names_option(bool& is_wanted) {
    return {"--full-names", "", "Show C++ and Rust names with all their arguments and parameters",
            &is_wanted};
}

void SymbolFlags::add_to(std::vector<Option>& options) {
    add_group(
        options, "Symbols",
        {{"--symbol-dir", "DIR",
          "Also look here for debug files and unstripped binaries (repeatable)",
          Folders{&given_.symbol_folders}},
         {"--debuginfod-server", "URL",
          "Ask this server, and those in DEBUGINFOD_URLS (repeatable)",
          Texts{&given_.debuginfod.urls}},
         {"--debuginfod-cache", "DIR", "Keep their files here", &given_.debuginfod.cache},
         {"--windows-symbol-server", "URL",
          "Ask this server for PDB, DLL and EXE files (repeatable)", Texts{&given_.windows.urls}},
         {"--windows-symbol-cache", "DIR", "Keep its files here", &given_.windows.cache},
         {"--breakpad-symbol-server", "URL", "Ask this server for .sym files (repeatable)",
          Texts{&given_.breakpad.urls}},
         {"--breakpad-symbol-dir", "DIR", "Look here for .sym files (repeatable)",
          Folders{&given_.breakpad_folders}},
         {"--breakpad-symbol-cache", "DIR", "Keep downloaded .sym files here",
          &given_.breakpad.cache},
         {"--symbol-timeout", "SECONDS", "Give up on a server that is silent this long (30)",
          Number{&given_.timeout_seconds, 1, 86400}}});
}

Result<debuginfo::Options> SymbolFlags::settle() const {
    debuginfo::Options options = given_;
    for (const auto* servers : {&given_.debuginfod, &given_.windows, &given_.breakpad}) {
        for (const std::string& url : servers->urls) {
            if (!url.starts_with("https://") && !url.starts_with("http://") &&
                !url.starts_with("file://"))
                return fail(
                    "a symbol server's address starts with https://, http:// or file://, unlike "
                    "\"{}\"",
                    url);
        }
    }
    std::string urls = environment_variable("DEBUGINFOD_URLS");
    std::string_view rest = urls;
    for (std::string_view url; !(url = take_word(rest)).empty();) {
        // Those are elfutils' rules for signatures.
        if (!url.starts_with("ima:")) options.debuginfod.urls.emplace_back(url);
    }
    add_nt_symbol_path(environment_variable("_NT_SYMBOL_PATH"), options);
    std::string timeout = environment_variable("DEBUGINFOD_TIMEOUT");
    if (options.timeout_seconds == 0)
        options.timeout_seconds =
            static_cast<double>(std::min<uint64_t>(parse_number(timeout).value_or(0), 86400));
    if (options.timeout_seconds == 0)
        options.timeout_seconds = debuginfo::Options().timeout_seconds;
    return options;
}

void RuntimeFlags::add_to(std::vector<Option>& options) {
    using runtimes::kModeNames;
    add_group(options, "Interpreters",
              {{"--python", "MODE", "Which frames of a Python process to show (mixed)",
                Choice{&python_mode_, {kModeNames.begin(), kModeNames.end()}}},
               {"--ruby", "MODE", "Which frames of a Ruby process to show (mixed)",
                Choice{&ruby_mode_, {kModeNames.begin(), kModeNames.end()}}},
               {"--force-version", "VERSION", "Read every Ruby as if it were this one, such as 3.4",
                &ruby_version_}});
}

Result<runtimes::RuntimeKinds> RuntimeFlags::settle() const {
    using runtimes::Mode;
    ruby::Options for_ruby{runtimes::mode_named(ruby_mode_).value_or(Mode::kOff)};
    if (!ruby_version_.empty()) {
        auto layout = ruby::layout_for(ruby_version_);
        if (!layout) return within("--force-version", layout.error());
        for_ruby.forced = *layout;
    }
    runtimes::RuntimeKinds kinds;
    if (for_ruby.mode != Mode::kOff)
        kinds.emplace_back(ruby::runtime_kind(for_ruby)).is_asked_for =
            !ruby_mode_.empty() || !ruby_version_.empty();
    if (Mode mode = runtimes::mode_named(python_mode_).value_or(Mode::kOff); mode != Mode::kOff)
        kinds.emplace_back(runtimes::python::runtime_kind(mode)).is_asked_for =
            !python_mode_.empty();
    return kinds;
}

void ViewFlags::add_to(std::vector<Option>& options) {
    add_group(
        options, "Presentation",
        {{"--reuse-threads", "", "Merge processes and threads of one name that do not overlap",
          wanted_.data()},
         {"--main-thread-only", "", "Keep only each process's main thread", &wanted_[1]},
         {"--per-cpu-threads", "", "Add a track for each CPU", &wanted_[2]},
         {"--fold-recursive-prefix", "", "Fold repeated frames at the base of the stack",
          &wanted_[3]},
         {"--cswitch-markers", "", "Mark each time that a thread is on a CPU", &marks_switches_},
         {"--profile-name", "NAME", "The profile's title", &name_}});
}

uint32_t ViewFlags::views() const {
    using enum journal::View;
    constexpr std::array kViews{kReuseThreads, kMainThreadOnly, kPerCpuThreads,
                                kFoldRecursivePrefix};
    uint32_t bits = 0;
    for (size_t i = 0; i < kViews.size(); i++) bits |= wanted_[i] ? raw(kViews[i]) : 0U;
    return bits;
}

void InputFlags::add_to(std::vector<Option>& options) {
    options.push_back({"--metric", "NAME",
                       "What to count: cpu, wall, blocking, live-bytes, live-objects, peak-bytes, "
                       "alloc-bytes, alloc-objects, or a sampled event",
                       &metric_});
    options.push_back(
        {"--program", "FILE", "The program of a jemalloc dump that lists no mappings", &program_});
    add_group(
        options, "Filters",
        {{"--process,--pid,--name", "PID|REGEX", "Keep only these processes (repeatable)",
          Texts{&texts_.processes}},
         {"--thread,--tid", "TID|REGEX", "Keep only these threads (repeatable)",
          Texts{&texts_.threads}},
         {"--time-range", "FROM-UNTIL", "Keep only this time, as in 1.5-3, 2s-, -500ms or 2s+100ms",
          &texts_.time_range},
         {"--allocated-in", "FROM-UNTIL",
          "Of a heap, keep only the blocks that were allocated in this time", &texts_.allocated_in},
         {"--label", "KEY=VALUE", "Keep only the samples with this label (repeatable)",
          Texts{&texts_.labels}},
         {"--focus", "REGEX", "Keep only the stacks with a function that matches (repeatable)",
          Texts{&texts_.focus}},
         {"--waiter", "REGEX",
          "Show the stacks that a function that matches has waited for (repeatable)",
          Texts{&texts_.waiters}},
         {"--hide-idle", "",
          "Leave out waits for work, such as sleeps, polls and condition variables",
          &texts_.hides_idle},
         {"--hide", "REGEX", "Give the time of matching functions to their callers (repeatable)",
          Texts{&texts_.hide}},
         {"--hide-path", "REGEX",
          "The same by a function's source file or library, as with ^/usr/ (repeatable)",
          Texts{&texts_.hide_paths}}});
    symbol_flags_.add_to(options);
}

Result<> InputFlags::settle() {
    SONDE_ASSIGN(selection_, Selection::parse(texts_));
    if (!texts_.waiters.empty() && metric_.empty()) metric_ = "blocking";
    if (!texts_.waiters.empty() && metric_ != "blocking")
        return fail("--waiter shows the metric blocking, and not {}", metric_);
    SONDE_ASSIGN(symbols_, symbol_flags_.settle());
    if (!program_.empty()) SONDE_TRY(File::open_untrusted(program_));
    symbols_.program = program_;
    return {};
}

Result<profile::Profile> InputFlags::read(std::span<const std::string> paths, Feedback& feedback,
                                          const record::ImportOptions& import) const {
    SONDE_ASSIGN(profile::Profile all, record::load_profile(paths[0], symbols_, import, feedback));
    for (const std::string& path : paths.subspan(1)) {
        SONDE_ASSIGN(profile::Profile other,
                     record::load_profile(path, symbols_, import, feedback));
        if (Result<> merged = merge(all, std::move(other)); !merged)
            return within("cannot add " + path, merged.error());
    }
    if (Result<> checked = paths.size() > 1 ? check_limits(all) : Result<>(); !checked)
        return within("cannot add the files up", checked.error());
    return all;
}

Result<InputFlags::Loaded> InputFlags::select(profile::Profile profile) const {
    SONDE_ASSIGN(Index metric, find_metric(profile, metric_));
    SONDE_TRY(selection_.apply(profile));
    return Loaded{std::move(profile), metric};
}

Result<InputFlags::Loaded> InputFlags::load(std::span<const std::string> paths, Feedback& feedback,
                                            const record::ImportOptions& import) const {
    SONDE_ASSIGN(profile::Profile profile, read(paths, feedback, import));
    return select(std::move(profile));
}

void ServerFlags::add_to(std::vector<Option>& options) {
    add_group(options, "Server",
              {{"-n,--no-open", "", "Open no browser", &opens_nothing_},
               {"-P,--port", "N[+]",
                "Listen on this port; with +, the first that is free from there (3000+)", &port_},
               {"--address", "IP", "Listen at this address (127.0.0.1)", &address_},
               source_folders_option(source_folders_)});
}

Result<serve::Options> ServerFlags::settle(const debuginfo::Options& symbols) const {
    SONDE_ASSIGN(serve::Endpoint endpoint, serve::Endpoint::parse(address_, port_));
    return serve::Options{std::move(endpoint), !opens_nothing_, source_folders_, symbols};
}

}  // namespace sonde::cli
