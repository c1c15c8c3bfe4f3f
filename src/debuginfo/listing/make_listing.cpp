#include "debuginfo/listing/make_listing.hpp"

#include "profile/namesakes.hpp"

namespace sonde::debuginfo {
namespace {

using profile::Listing;
using profile::SymbolSet;

class ListingMaker {
public:
    ListingMaker(const profile::Profile& profile, Index function, const DecodedCode& code)
        : code_(code),
          name_(profile.function_name(function)),
          file_(profile.strings[profile.functions[function].file]),
          module_(profile.library_name(function)) {
        listing_.function = function;
    }

    void add(const SampledRange& sampled) {
        auto decoded = code_.ranges.find(sampled.range.start);
        if (decoded == code_.ranges.end()) return;
        if (!listing_.parts.empty() && listing_.parts.back().range.contains(sampled.range.start))
            return;
        // The profile may have another name for the function itself, as when code is folded.
        auto around_sample = std::ranges::upper_bound(
            decoded->second, sampled.frame->address, {},
            [](const DecodedCode::Instruction& instruction) { return instruction.range.start; });
        if (around_sample == decoded->second.begin()) return;
        std::span<const SymbolSet::Level> levels = levels_at((around_sample - 1)->range.start);
        size_t depth = depth_in(levels);
        if (depth == levels.size() && sampled.frame->inline_depth != 0) return;
        bool is_inlined = depth != 0 && depth != levels.size();
        listing_.parts.push_back({sampled.range, is_inlined ? text(levels[0].function) : 0});
        for (const DecodedCode::Instruction& instruction : decoded->second) {
            levels = levels_at(instruction.range.start);
            if (is_inlined) levels = levels.subspan(depth_in(levels));
            if (!is_inlined || !levels.empty()) add(instruction, levels);
        }
    }

    Listing finish() {
        for (size_t i = 0; i < sources_.size(); i++) link(*sources_[i], listing_.instructions[i]);
        return std::move(listing_);
    }

private:
    Index text(Index string) { return listing_.strings.intern(code_.symbols.strings[string]); }

    std::span<const SymbolSet::Level> levels_at(ImageAddress address) const {
        auto found = code_.symbols.entries.find(raw(address));
        if (found == code_.symbols.entries.end()) return {};
        return found->second.levels;
    }

    /// The outermost of the levels that is the function, or their number if none is.
    size_t depth_in(std::span<const SymbolSet::Level> levels) const {
        auto found = std::ranges::find_if(levels, [&](const SymbolSet::Level& level) {
            const std::string& name = code_.symbols.strings[level.function];
            // The profile adds a file's name where several functions have the same name.
            return name == name_ || (name_.starts_with(name + " [") &&
                                     code_.symbols.strings[level.function_file] == file_);
        });
        return static_cast<size_t>(found - levels.begin());
    }

    void add(const DecodedCode::Instruction& source, std::span<const SymbolSet::Level> levels) {
        sources_.push_back(&source);
        Listing::Instruction& instruction = listing_.instructions.emplace_back(Listing::Instruction{
            source.range.start, static_cast<uint32_t>(source.range.size), source.text});
        for (const SymbolSet::Level& level : levels)
            instruction.levels.push_back(
                {text(level.function), level.line != 0 ? text(level.file) : 0, level.line});
        instruction.levels.resize(std::max<size_t>(levels.size(), 1));
        instruction.levels[0].function = listing_.strings.intern(name_);
    }

    void link(const DecodedCode::Instruction& source, Listing::Instruction& instruction) {
        instruction.target = listing_.strings.intern(source.imported);
        if (!source.target) return;
        if (source.is_jump) instruction.jump = listing_.instruction_at(*source.target);
        auto found = code_.symbols.entries.find(raw(*source.target));
        if (instruction.jump != kNone || found == code_.symbols.entries.end()) return;
        const SymbolSet::Entry& entry = found->second;
        if (!entry.levels.empty() && entry.levels[0].function != 0) {
            // Debug info gives a cold part and a clone the name of their function.
            std::span<const SymbolSet::Level> own = levels_at(source.range.start);
            bool is_other_part = !own.empty() && own[0].function == entry.levels[0].function &&
                                 !entry.range.contains(source.range.start);
            const std::string& name = code_.symbols.strings[entry.levels[0].function];
            instruction.target = listing_.strings.intern(
                is_other_part ? profile::qualified(name, "another part") : name);
        } else if (entry.range.size != 0) {
            instruction.target =
                listing_.strings.intern(profile::name_by_address(module_, entry.range.start));
        }
        if (instruction.target != 0 && entry.range.contains(*source.target))
            instruction.target_offset = raw(*source.target) - raw(entry.range.start);
    }

    const DecodedCode& code_;
    const std::string& name_;
    const std::string& file_;
    std::string_view module_;
    Listing listing_;
    /// For each of the listing's instructions.
    std::vector<const DecodedCode::Instruction*> sources_;
};

}  // namespace

Result<Listing> make_listing(const profile::Profile& profile, Index function,
                             std::span<const SampledRange> ranges, const DecodedCode& code) {
    ListingMaker maker(profile, function, code);
    for (const SampledRange& range : ranges) maker.add(range);
    Listing listing = maker.finish();
    if (!listing.instructions.empty()) return listing;
    if (!code.ranges.contains(ranges[0].range.start))
        return fail("{} has no code at its addresses", profile.library_name(function));
    return fail(
        "it was inlined, and the debug info of {} that says where is not found. Give "
        "--symbol-dir",
        profile.library_name(function));
}

}  // namespace sonde::debuginfo
