#include "formats/html/code.hpp"

#include "formats/html/assembly.hpp"
#include "formats/html/columns.hpp"
#include "formats/html/origin.hpp"
#include "formats/text/names/names.hpp"

namespace sonde::formats::html {
namespace {

using namespace profile;

class CodeWriter {
public:
    CodeWriter(const Profile& profile, JsonWriter& json) : profile_(profile), json_(json) {
        files_.intern(0);
        hidden_.function = profile.functions.find({profile.strings.find(kHiddenName)});
    }

    std::vector<Index> write(std::span<const Index> nodes) {
        write_column(json_.key("nodes"), nodes.size(),
                     [&](size_t i) { return frames_.intern(nodes[i]); });
        json_.key("frames").object([&] { write_frames(); });
        std::vector<Index> functions = functions_.release();
        json_.key("functions").object([&] { write_functions(functions); });
        json_.key("files").array(files_.size(), [&](size_t i) {
            json_.object([&] { write_file(files_[static_cast<Index>(i)]); });
        });
        write_listings(functions);
        return functions;
    }

private:
    /// As `profile::hide` names it.
    static constexpr std::string_view kHiddenName = "[hidden]";

    void write_frames() {
        auto column = [&](std::string_view key, auto value_of) {
            write_column(json_.key(key), frames_.size(), [&](size_t i) {
                Index frame = frames_[static_cast<Index>(i)];
                return value_of(frame != kNone ? profile_.frames[frame] : hidden_);
            });
        };
        column("func", [&](const Frame& frame) { return functions_.intern(frame.function); });
        column("file", [&](const Frame& frame) { return files_.intern(frame.file); });
        column("line", [](const Frame& frame) { return frame.line; });
        column("category", [](const Frame& frame) { return frame.category_row(); });
        column("inlined", [](const Frame& frame) { return frame.inline_depth; });
    }

    void write_functions(std::span<const Index> functions) {
        auto texts = [&](std::string_view key, std::string_view of_hidden, auto text_of) {
            json_.key(key).array(functions.size(), [&](size_t i) {
                json_.text(functions[i] != kNone ? printable(text_of(functions[i])) : of_hidden);
            });
        };
        std::vector<std::string> shortened = short_names(profile_);
        auto name_of = [&](Index function) { return profile_.function_name(function); };
        texts("name", kHiddenName, name_of);
        texts("short", kHiddenName, [&](Index function) { return shortened[function]; });
        texts("typed", "", [&](Index function) {
            std::string typed = typed_name(name_of(function));
            return typed != name_of(function) ? typed : "";
        });
        texts("bare", "", [&](Index function) {
            std::string bare = bare_name(name_of(function));
            return bare != shortened[function] ? bare : "";
        });
        texts("library", "", [&](Index function) { return profile_.library_name(function); });
        write_column(json_.key("origin"), functions.size(), [&](size_t i) {
            Index function = functions[i];
            return raw(function != kNone ? origin_of(profile_, function, shortened[function])
                                         : Origin::kCut);
        });
    }

    void write_file(Index file) {
        auto write_entry = [&](std::string_view key, const HashMap<Index, std::string>& texts) {
            if (auto found = texts.find(file); found != texts.end())
                json_.key(key).text(found->second);
        };
        json_.key("path").text(profile_.strings[file]);
        write_entry("text", profile_.sources);
        write_entry("refusal", profile_.source_refusals);
        if (profile_.newer_sources.contains(file)) json_.key("isNewer").literal("true");
    }

    void write_listings(std::span<const Index> functions) {
        auto by_function = [&](std::string_view key, const auto& table, auto write_entry) {
            json_.key(key).object([&] {
                for (size_t i = 0; i < functions.size(); i++) {
                    auto found = table.find(functions[i]);
                    if (found == table.end()) continue;
                    json_.key(std::to_string(i));
                    write_entry(found->second);
                }
            });
        };
        by_function("listings", profile_.listings, [&](const auto& listing) {
            json_.object([&] { write_listing(profile_, *listing, frames_, files_, json_); });
        });
        by_function("listingRefusals", profile_.listing_refusals,
                    [&](const std::string& reason) { json_.text(reason); });
    }

    const Profile& profile_;
    JsonWriter& json_;
    Frame hidden_;
    /// The profile's rows, in the order of the page's.
    Interned<Index> frames_;
    Interned<Index> functions_;
    Interned<Index> files_;
};

}  // namespace

std::vector<Index> write_code(const Profile& profile, std::span<const Index> nodes,
                              JsonWriter& json) {
    return CodeWriter(profile, json).write(nodes);
}

}  // namespace sonde::formats::html
