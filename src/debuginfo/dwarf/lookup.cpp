#include "debuginfo/dwarf/lookup.hpp"

#include <set>

#include "debuginfo/dwarf/file.hpp"
#include "debuginfo/dwarf/line_table.hpp"
#include "debuginfo/dwarf/names.hpp"
#include "debuginfo/dwarf/source_paths.hpp"
#include "debuginfo/isolation/dwo_requests.hpp"
#include "object/elf/elf.hpp"

namespace sonde::debuginfo::dwarf {
namespace {

using profile::SymbolSet;

/// A list of sorted image addresses, which entries are matched against.
struct Addresses {
    std::span<const uint64_t> sorted;
    uint64_t image_base = 0;

    /// Code that the linker dropped is left at 0 or 1, where it would cover live code.
    uint64_t dropped_up_to() const { return std::max<uint64_t>(image_base, 1); }

    /// Visits the index of each address that the entry's code covers.
    void for_each_in(const Entry& entry, const std::function<void(size_t)>& visit) const {
        if (!entry) return;
        entry.unit->for_each_range(entry, [&](uint64_t low, uint64_t high) {
            for_each_between(low, high, entry.unit->file(), visit);
        });
    }

    void for_each_between(uint64_t low, uint64_t high, DwarfFile& file,
                          const std::function<void(size_t)>& visit) const {
        if (low <= dropped_up_to() || high <= low) return;
        auto at = std::ranges::lower_bound(sorted, low - image_base);
        for (; at != sorted.end() && *at < high - image_base && file.spend(1); ++at)
            visit(static_cast<size_t>(at - sorted.begin()));
    }
};

/// Finds for each address the function that covers it, and then the calls that are inlined there.
class ChainSearch {
public:
    struct Chain {
        /// The function, and then the inlined calls.
        std::vector<Entry> calls;
        /// The function that the instruction calls, if the compiler has said.
        Entry callee;

        bool empty() const { return calls.empty(); }
    };

    static std::vector<Chain> run(Unit& unit, Addresses addresses) {
        ChainSearch search(unit, addresses);
        Entry root = unit.root();
        if (!root) return std::move(search.chains_);
        search.visit_children(root, 0, 0);
        // Few functions are defined inside other functions or types, and searching there is slow.
        search.is_thorough_ = std::ranges::any_of(search.chains_, &Chain::empty);
        if (search.is_thorough_) search.visit_children(root, 0, 0);
        return std::move(search.chains_);
    }

private:
    ChainSearch(Unit& unit, Addresses addresses)
        : unit_(unit), addresses_(addresses), chains_(addresses.sorted.size()) {}

    /// `caller` is the offset of the function or inlined call around `parent`, or 0. Returns the
    /// offset of the next sibling of `parent`.
    uint64_t visit_children(const Entry& parent, uint64_t caller, int depth) {
        constexpr int kMaxNesting = 512;
        if (!parent.has_children() || depth == kMaxNesting) return unit_.skip_tree(parent);
        for (uint64_t offset = parent.end;;) {
            Entry entry = unit_.entry_at(offset);
            if (!entry) return entry.end;
            Tag tag = entry.tag();
            if (tag == Tag::kCallSite || tag == Tag::kGnuCallSite) note_callee(entry);
            bool is_call = tag == Tag::kFunction || tag == Tag::kInlinedCall;
            bool enters = is_call ? extend_chains(entry, tag == Tag::kFunction ? 0 : caller) ||
                                        (is_thorough_ && tag == Tag::kFunction)
                                  : is_thorough_ || usually_holds_code(tag);
            offset = enters ? visit_children(entry, is_call ? entry.offset : caller, depth + 1)
                            : unit_.skip_tree(entry);
        }
    }

    static bool usually_holds_code(Tag tag) {
        return tag == Tag::kNamespace || tag == Tag::kModule || tag == Tag::kLexicalBlock ||
               tag == Tag::kTryBlock || tag == Tag::kCatchBlock;
    }

    /// A caller's address is the last byte of its call instruction.
    void note_callee(const Entry& site) {
        bool is_gnu = site.tag() == Tag::kGnuCallSite;
        auto after =
            unit_.address(site.find(is_gnu ? Attribute::kLowPc : Attribute::kCallReturnPc));
        if (!after || *after <= addresses_.dropped_up_to()) return;
        uint64_t address = *after - 1 - addresses_.image_base;
        auto found = std::ranges::lower_bound(addresses_.sorted, address);
        if (found == addresses_.sorted.end() || *found != address) return;
        chains_[found - addresses_.sorted.begin()].callee =
            unit_.follow(site.find(is_gnu ? Attribute::kAbstractOrigin : Attribute::kCallOrigin));
    }

    /// Adds `call` to the chains that it covers and that end in `caller`. False if there is none.
    bool extend_chains(const Entry& call, uint64_t caller) {
        bool has_extended = false;
        addresses_.for_each_in(call, [&](size_t i) {
            Chain& chain = chains_[i];
            if ((chain.empty() ? 0 : chain.calls.back().offset) != caller) return;
            chain.calls.push_back(call);
            has_extended = true;
        });
        return has_extended;
    }

    Unit& unit_;
    Addresses addresses_;
    std::vector<Chain> chains_;
    bool is_thorough_ = false;
};

class Lookup {
public:
    Lookup(const Inputs& inputs, std::span<const uint64_t> addresses, SymbolSet& set)
        : folder_(inputs.folder),
          addresses_{addresses, inputs.main.image_base()},
          set_(set),
          names_(set.strings) {
        if (inputs.supplement != nullptr)
            supplement_.emplace(*inputs.supplement, DwarfFile::Role::kMain);
        if (inputs.package != nullptr) package_.emplace(*inputs.package, DwarfFile::Role::kSplit);
        main_.emplace(inputs.main, DwarfFile::Role::kMain, supplement_ ? &*supplement_ : nullptr);
    }

    void run() {
        // Not by .debug_aranges, which Clang leaves out: a mixed binary would have half a table.
        for (Unit& unit : main_->units()) {
            if (std::vector<uint64_t> covered = open_addresses_in(unit); !covered.empty()) {
                resolve_unit(unit, covered);
                names_.forget(unit);
            }
            unit.release();
        }
        for (auto* file : {&main_, &supplement_, &package_}) {
            if (*file) check(**file);
        }
    }

private:
    /// Those that the unit covers, and that no earlier unit has resolved.
    std::vector<uint64_t> open_addresses_in(Unit& unit) {
        // A set, since ranges can overlap.
        std::set<uint64_t> covered;
        auto cover = [&](size_t i) {
            if (!set_.entries.contains(addresses_.sorted[i])) covered.insert(addresses_.sorted[i]);
        };
        Entry root = unit.root();
        addresses_.for_each_in(root, cover);
        // Strict DWARF 2 cannot give the addresses of a unit whose code is in several sections.
        if (root && root.tag() == Tag::kCompilationUnit && unit.encoding().version == 2 &&
            !root.find(Attribute::kRanges) && !root.find(Attribute::kHighPc)) {
            LineTable(LineProgram(unit), addresses_.dropped_up_to())
                .for_each_sequence([&](uint64_t low, uint64_t high) {
                    addresses_.for_each_between(low, high, unit.file(), cover);
                });
        }
        return {covered.begin(), covered.end()};
    }

    void resolve_unit(Unit& unit, std::span<const uint64_t> covered) {
        const Unit::Summary& summary = unit.summary();
        if (summary.dwo_name.empty()) return add_levels(unit, &unit, covered);
        if (package_ && resolve_in(*package_, unit, covered)) return;
        std::string in_build_folder = join_source_path(summary.folder, summary.dwo_name);
        for (const std::string& name : {summary.dwo_name, in_build_folder}) {
            std::optional<object::Elf> dwo = open_dwo(join_source_path(folder_, name));
            if (!dwo) continue;
            DwarfFile file(*dwo, DwarfFile::Role::kSplit);
            if (!resolve_in(file, unit, covered)) continue;
            for (const Unit& split : file.units()) names_.forget(split);
            return check(file);
        }
        warn(format("no inlined frames where a .dwo file such as {} is missing or does not match",
                    summary.dwo_name));
        add_levels(unit, nullptr, covered);
    }

    static std::optional<object::Elf> open_dwo(const std::string& path) {
        std::optional<File> file = request_dwo_file(path);
        auto source = file ? object::Source::of(*std::move(file)) : Error{};
        auto elf = source ? object::Elf::parse(*source) : Error{};
        return elf ? std::optional(*std::move(elf)) : std::nullopt;
    }

    /// False if `file` lacks the skeleton's split unit.
    bool resolve_in(DwarfFile& file, Unit& skeleton, std::span<const uint64_t> covered) {
        Unit* split = file.split_unit(skeleton.summary().split_id);
        if (split == nullptr) return false;
        split->set_skeleton(skeleton);
        add_levels(skeleton, split, covered);
        names_.forget(*split);
        split->release();
        return true;
    }

    /// `tree` is the unit that has the functions; null if it is missing.
    void add_levels(Unit& unit, Unit* tree, std::span<const uint64_t> covered) {
        auto chains = tree != nullptr ? ChainSearch::run(*tree, {covered, addresses_.image_base})
                                      : std::vector<ChainSearch::Chain>(covered.size());
        LineTable lines(names_.line_program(unit), addresses_.dropped_up_to());
        for (size_t i = 0; i < covered.size(); i++) {
            const std::vector<Entry>& calls = chains[i].calls;
            std::vector<SymbolSet::Level> levels = levels_of(calls);
            if (const LineTable::Row* row = lines.find(covered[i] + addresses_.image_base)) {
                levels.back().file = names_.file(unit, row->file);
                levels.back().line = row->line;
            }
            // The line of the call stands for inlined code that has no name.
            levels.erase(std::find_if(levels.begin() + 1, levels.end(),
                                      [](const auto& level) { return level.function == 0; }),
                         levels.end());
            for (SymbolSet::Level& level : levels) {
                // Assembly, and code that has only line tables, have no declarations.
                if (level.function_file == 0) level.function_file = level.file;
            }
            set_.entries[covered[i]] = {
                .levels = std::move(levels),
                .is_better_than_symbol =
                    !calls.empty() && names_.function(calls[0]).is_better_than_symbol};
            if (chains[i].callee) set_.entries[covered[i]].callee = names_.symbol(chains[i].callee);
        }
    }

    /// At least one level. The innermost has no line yet.
    std::vector<SymbolSet::Level> levels_of(std::span<const Entry> calls) {
        std::vector<SymbolSet::Level> levels;
        for (const Entry& call : calls) {
            if (!levels.empty()) {
                // A caller's line is where it calls the function that is inlined into it.
                Value file = call.find(Attribute::kCallFile);
                levels.back().file = file ? names_.file(*call.unit, file.number) : 0;
                levels.back().line = static_cast<uint32_t>(call.find(Attribute::kCallLine).number);
            }
            Names::Function function = names_.function(call);
            levels.push_back({function.name, function.file});
        }
        if (levels.empty()) levels.emplace_back();
        return levels;
    }

    void check(DwarfFile& file) {
        if (!file.sections().error.empty()) {
            warn("no lines, because " + file.sections().error);
        } else if (file.is_damaged) {
            warn("some lines may be missing, because its debug info is damaged");
        }
    }

    /// One warning for each library is enough.
    void warn(std::string text) {
        if (!std::exchange(has_warned_, true)) set_.warnings.push_back(std::move(text));
    }

    std::string folder_;
    Addresses addresses_;
    SymbolSet& set_;
    std::optional<DwarfFile> supplement_, package_, main_;
    Names names_;
    bool has_warned_ = false;
};

}  // namespace

void look_up(const Inputs& inputs, std::span<const uint64_t> addresses, SymbolSet& set) {
    Lookup(inputs, addresses, set).run();
}

}  // namespace sonde::debuginfo::dwarf
