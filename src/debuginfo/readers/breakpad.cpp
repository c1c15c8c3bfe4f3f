#include "debuginfo/readers/breakpad.hpp"

#include <algorithm>
#include <map>

#include "base/lines.hpp"
#include "debuginfo/demangle.hpp"
#include "object/identity.hpp"
#include "symbols/demangle.hpp"

namespace sonde::debuginfo {
namespace {

using profile::SymbolSet;

/// Sets `is_sound` to false once a field is no number.
struct Fields {
    uint64_t number(int base) {
        auto value = parse_number(take_until(rest, ' '), base);
        is_sound = is_sound && value;
        return value.value_or(0);
    }
    ImageRange range() { return {ImageAddress{number(16)}, number(16)}; }
    /// Code that several functions share has an "m" first.
    void skip_flag() { rest.remove_prefix(rest.starts_with("m ") ? 2 : 0); }

    std::string_view rest;
    bool is_sound = true;
};

class Reader {
public:
    explicit Reader(std::span<const uint64_t> addresses)
        : addresses_(addresses), hits_(addresses.size()) {}

    void add(std::string_view line) {
        Fields fields{line};
        std::string_view kind = take_until(fields.rest, ' ');
        if (kind == "FILE" || kind == "INLINE_ORIGIN") {
            uint64_t number = fields.number(10);
            (kind == "FILE" ? files_ : origins_)[number] = fields.rest;
        } else if (kind == "FUNC" || kind == "PUBLIC") {
            add_function(fields, kind == "FUNC");
        } else if (kind == "INLINE") {
            add_inlined(fields);
        } else if (!current_.empty()) {
            add_line({line});
        }
    }

    SymbolSet finish() {
        for (size_t i = 0; i < hits_.size(); i++) {
            Hit& hit = hits_[i];
            if (hit.name == 0) name_by_public(i);
            if (hit.name == 0) continue;
            SymbolSet::Entry& entry = set_.entries[addresses_[i]] = {hit.range, {{hit.name}}};
            auto place = [&](Place at) {
                SymbolSet::Level& level = entry.levels.back();
                level.function_file = level.file =
                    at.line != 0 ? set_.strings.intern(files_[at.file]) : 0;
                level.line = at.line;
            };
            for (const auto& [depth, call] : hit.calls) {
                place(call.site);
                entry.levels.push_back(
                    {set_.strings.intern(symbols::shortened(origins_[call.origin]))});
            }
            place(hit.place);
        }
        return std::move(set_);
    }

private:
    struct Place {
        uint64_t file = 0;
        uint32_t line = 0;
    };
    struct Call {
        uint64_t origin = 0;
        Place site;
    };
    struct Hit {
        Index name = 0;
        ImageRange range;
        Place place;
        /// By depth.
        std::map<uint64_t, Call> calls;
    };

    std::span<Hit> hits_in(ImageRange range) {
        auto first = std::ranges::lower_bound(addresses_, raw(range.start));
        auto end = std::partition_point(first, addresses_.end(), [&](uint64_t address) {
            return range.contains(ImageAddress{address});
        });
        return std::span(hits_).subspan(static_cast<size_t>(first - addresses_.begin()),
                                        static_cast<size_t>(end - first));
    }

    void add_function(Fields fields, bool has_size) {
        fields.skip_flag();
        ImageRange range{ImageAddress{fields.number(16)}, has_size ? fields.number(16) : 0};
        fields.number(16);  // The size of its parameters.
        current_ = fields.is_sound ? hits_in(range) : std::span<Hit>();
        if (!fields.is_sound) return;
        starts_[raw(range.start)] = has_size ? "" : fields.rest;
        for (Hit& hit : current_) hit = {set_.strings.intern(demangle(fields.rest)), range};
    }

    void add_inlined(Fields fields) {
        if (current_.empty()) return;
        uint64_t depth = fields.number(10);
        Call call;
        call.site.line = static_cast<uint32_t>(fields.number(10));
        call.site.file = fields.number(10);
        call.origin = fields.number(10);
        while (!fields.rest.empty() && depth + 1 < SymbolSet::kMaxLevels) {
            ImageRange range = fields.range();
            if (!fields.is_sound) return;
            for (Hit& hit : hits_in(range)) hit.calls[depth] = call;
        }
    }

    void add_line(Fields fields) {
        ImageRange range = fields.range();
        auto line = static_cast<uint32_t>(fields.number(10));
        uint64_t file = fields.number(10);
        if (!fields.is_sound) return;
        for (Hit& hit : hits_in(range)) hit.place = {file, line};
    }

    /// A public symbol has no size, and reaches to whatever comes next.
    void name_by_public(size_t i) {
        auto next = starts_.upper_bound(addresses_[i]);
        if (next == starts_.begin() || std::prev(next)->second.empty()) return;
        const auto& [start, name] = *std::prev(next);
        hits_[i] = {set_.strings.intern(demangle(name)),
                    {ImageAddress{start}, next != starts_.end() ? next->first - start : 0}};
    }

    std::span<const uint64_t> addresses_;
    std::vector<Hit> hits_;
    /// Those in the function that the lines belong to.
    std::span<Hit> current_;
    HashMap<uint64_t, std::string> files_;
    HashMap<uint64_t, std::string> origins_;
    /// With a name only for a public symbol.
    std::map<uint64_t, std::string> starts_;
    SymbolSet set_;
};

}  // namespace

std::string breakpad_id_of(const object::Source& source) {
    Buffer head = source.read_some(0, 256);
    std::string_view rest = as_text(head);
    if (!take_word(rest).ends_with("MODULE")) return "";
    take_word(rest);
    take_word(rest);
    return to_upper(take_word(rest));
}

SymbolSet read_breakpad(Input& text, std::span<const uint64_t> addresses) {
    Reader reader(addresses);
    Result<> status = read_lines(text, 16 * kMiB, [&](std::string_view line) {
        reader.add(line);
        return Result<>();
    });
    SymbolSet set = reader.finish();
    if (!status) set.warnings.push_back("its .sym file is damaged: " + status.error().message);
    return set;
}

}  // namespace sonde::debuginfo
