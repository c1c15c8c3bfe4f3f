#include "app/cli/function_choice.hpp"
#include "app/cli/shared_options.hpp"
#include "app/cli/source_notes.hpp"
#include "app/record/options.hpp"
#include "debuginfo/listing/listings.hpp"
#include "formats/listing/listing.hpp"
#include "formats/text/page.hpp"

namespace sonde::cli {
namespace {

class Annotate final : public Subcommand {
public:
    Description describe() override {
        std::vector<Option> options{
            {"FUNCTION", "NAME",
             "Its name as a report shows it, its full name, or a part of either", &name_},
            {"FILE", "", "Profiles or journals; several are merged (profile.json.gz)",
             Files{&paths_, false}},
            {"--choose", "N", "Which of several functions that match, as they are listed",
             Number{&choice_, 1, 1e9, true}},
            {"--min-percent", "P",
             "In a long function, show only the code around instructions with this share; 0 for "
             "all "
             "(0.5)",
             Number{&text_.min_percent, 0, 100}},
            {"--json", "", "Write every instruction as JSON", &as_json_},
            {"-o,--output", "FILE", "Write to this file", &output_},
            full_names_option(text_.full_names),
            source_folders_option(source_folders_)};
        input_.add_to(options);
        return {"annotate", "Print a function's assembly beside its source, with the cost of each",
                "It needs the binary that was recorded, or a copy of it in a --symbol-dir.",
                std::move(options)};
    }

    int run(Console& console) override {
        if (Result<> usage = settle(); !usage)
            return console.fail(usage.error().message, kUsageError);
        Result<> status = annotate(console);
        return status ? 0 : console.fail(status.error().message);
    }

private:
    Result<> settle() {
        if (trimmed(name_).empty())
            return fail("annotate needs a function, as in: sonde annotate main profile.json.gz");
        if (paths_.empty()) paths_ = {record::Options().output};
        if (output_ == "-") output_.clear();
        as_json_ = as_json_ || output_.ends_with(".json");
        return input_.settle();
    }

    Result<> annotate(Console& console) {
        launch::survive_file_size_limit();
        SONDE_TRY(check_output(output_, paths_));
        auto loaded = input_.load(paths_, console);
        if (!loaded && File::open_untrusted(name_) && !File::open_untrusted(paths_[0]))
            return fail("{}. The function comes first: sonde annotate FUNCTION {}",
                        loaded.error().message, name_);
        if (!loaded) return loaded.error();
        const profile::Profile& profile = loaded->profile;
        text_.metric = loaded->metric;
        for (const std::string& line : formats::summarize(profile, text_.metric))
            console.note(line);
        SONDE_ASSIGN(Index function, choose_function(profile, console));

        debuginfo::Finder finder(input_.symbols(), console);
        auto listing = std::move(read_listings(profile, {&function, 1}, finder, console)[0]);
        for (const std::string& warning : finder.take_warnings()) console.note(warning);
        if (!listing) return explain(profile, function, listing.error());
        if (!listing->has_lines())
            console.note(
                format("no debug info has lines for it. Build {} with -g, or give --symbol-dir",
                       profile.library_name(function)));
        formats::SourceTexts sources = read_sources(profile, *listing, console);
        console.clear();
        if (output_.empty()) fit_to(Stream::kOut, text_);
        return write_out(output_, [&](Output& output) {
            return as_json_ ? formats::write_listing_json(profile, *listing, text_.metric, output)
                            : formats::write_listing(profile, *listing, sources, text_, output);
        });
    }

    Result<Index> choose_function(const profile::Profile& profile, Console& console) const {
        std::vector<profile::Cost> found = find_functions(profile, text_.metric, name_);
        if (found.empty())
            return fail(
                "no function with \"{}\" in its name has any {}. sonde report --limit 0 lists "
                "those that have",
                name_,
                profile.metrics[text_.metric].name == "cpu" ? "CPU time"
                                                            : profile.metrics[text_.metric].name);
        auto choice = static_cast<size_t>(choice_);
        if (choice == 0 && found.size() == 1) return found[0].key;
        if (choice != 0 && choice <= found.size()) return found[choice - 1].key;
        SONDE_TRY(list_choices(profile, found, console));
        return fail(
            "\"{}\" matches {}. Give more of a name, or --choose with a number from the list",
            name_, counted(found.size(), "function"));
    }

    Result<> list_choices(const profile::Profile& profile, std::span<const profile::Cost> found,
                          Console& console) const {
        formats::TextOptions options = text_;
        fit_to(Stream::kError, options);
        std::vector<std::string> names = formats::shown_names(profile, options);
        formats::Page page(profile, options, console);
        page.heading("Self", "Total", "Function");
        size_t shown = page.limited(found.size());
        for (size_t i = 0; i < shown; i++)
            page.row(found[i].self, found[i].total, format("{:>2}. {}", i + 1, names[found[i].key]),
                     profile.library_name(found[i].key));
        page.omitted(found.size() - shown, "function");
        return page.finish();
    }

    static Error explain(const profile::Profile& profile, Index function, const Error& cause) {
        bool has_lines = std::ranges::any_of(profile.frames, [&](const profile::Frame& frame) {
            return frame.function == function && frame.line != 0;
        });
        return fail("cannot annotate {}: {}{}", formats::shown_names(profile, {})[function],
                    cause.message,
                    has_lines ? ". sonde report --format lines shows the costs of its lines" : "");
    }

    /// It says why the function's own files cannot be shown. Inlined code often has none at hand.
    formats::SourceTexts read_sources(const profile::Profile& profile,
                                      const profile::Listing& listing, Console& console) const {
        debuginfo::SourceRoots roots(source_folders_, profile);
        roots.add_uses(profile, listing);
        std::map<Index, bool> is_own;
        for (const profile::Listing::Instruction& instruction : listing.instructions) {
            for (const profile::Listing::Level& level : instruction.levels) is_own[level.file];
            is_own[instruction.levels[0].file] = true;
        }
        is_own.erase(0);
        if (!as_json_ && !is_own.empty()) roots.distrust(profile, input_.symbols());
        formats::SourceTexts sources;
        std::vector<std::string_view> unexplained;
        for (auto [file, is_needed] : is_own) {
            const std::string& path = listing.strings[file];
            auto text = as_json_ ? Error{} : roots.read(path);
            if (text) sources[file] = *text;
            if (!text && !as_json_ && is_needed) {
                console.note(format("cannot show {}: {}", path, text.error().message));
            } else {
                unexplained.emplace_back(path);
            }
        }
        note_newer_sources(roots, unexplained, console);
        return sources;
    }

    std::string name_;
    std::vector<std::string> paths_;
    std::string output_;
    bool as_json_ = false;
    /// 0 unless it is given.
    double choice_ = 0;
    std::vector<std::string> source_folders_;
    InputFlags input_;
    formats::TextOptions text_;
};

}  // namespace

std::unique_ptr<Subcommand> make_annotate() { return std::make_unique<Annotate>(); }

}  // namespace sonde::cli
