#include "unwind/mach_o_image.hpp"

#include <algorithm>

#include "unwind/aarch64/flow.hpp"
#include "unwind/arch.hpp"
#include "unwind/x86_64/compact.hpp"

namespace sonde::unwind {
namespace {

std::optional<Rule> expand_for_arm64(CompactEntry entry, const BareCode& code) {
    constexpr uint32_t kFrameless = 2;
    constexpr uint32_t kFrame = 4;
    // Its DWARF too describes no epilogue.
    if (code.interrupted && code.kind == BareCode::Kind::kFunction && entry.encoding != 0) {
        if (auto rule = aarch64::follow_flow(code.bytes, code.offset)) return rule;
    }
    if (entry.mode() == kFrame) {
        Recipe recipe =
            Arm64::infer({BareCode::Kind::kUnknown, code.bytes, code.offset, code.interrupted});
        return recipe.rule;
    }
    if (entry.mode() != kFrameless) return std::nullopt;
    Rule rule = Arm64::leaf().rule;
    rule.cfa_value = static_cast<int32_t>(16 * entry.bits(12, 12));
    return rule;
}

}  // namespace

MachOImage::MachOImage(const object::MachO& file, std::string_view path) : file_(file) {
    // Only these libraries have functions that `work_out` recognizes by name.
    std::string_view name = base_name(path);
    if (name == "dyld" || name == "libsystem_pthread.dylib" || name == "libsystem_platform.dylib") {
        file.add_symbols(functions_);
    } else {
        file.add_function_bounds(functions_);
    }
    if (const object::Section* section = file.section("__unwind_info"))
        entries_ = parse_compact_unwind(file.read_or_empty(section->range));
    if (const object::Section* section = file.section("__eh_frame")) {
        table_.add({CfiSection::Flavor::kEhFrame, file.read_or_empty(section->range),
                    section->range.start, file.image_base()},
                   {});
    }
}

std::optional<ImageRange> MachOImage::function_at(ImageAddress address) {
    auto function = functions_.find(address);
    return function ? std::optional(function->range) : std::nullopt;
}

Recipe MachOImage::find(ImageAddress address, bool interrupted) {
    constexpr size_t kMostKnown = 16384;
    if (known_.size() == kMostKnown) known_.clear();
    auto [entry, added] = known_.try_emplace({address, interrupted});
    if (added) {
        entry->second = work_out(address, interrupted);
        if (!file_.source().is_unchanged()) entry->second = {.basis = Recipe::Basis::kFileMissing};
    }
    return {entry->second.basis, entry->second.rule, table_.expressions()};
}

std::optional<Rule> MachOImage::expand(CompactEntry entry, const BareCode& code) const {
    if (file_.cpu() == journal::Cpu::kArm64) return expand_for_arm64(entry, code);
    if (code.kind == BareCode::Kind::kFunction) return x86_64::expand(entry, code);
    return entry.mode() == 1 ? std::optional(Amd64::infer(code).rule) : std::nullopt;
}

Recipe MachOImage::work_out(ImageAddress address, bool interrupted) {
    constexpr uint64_t kLargestFunction = kMiB;
    constexpr uint64_t kAround = 4;
    BareCode bare{.interrupted = interrupted};
    ImageRange range{ImageAddress{raw(address) - kAround}, 4 * kAround};
    std::string_view name;
    const object::Section* section = file_.code_section_at(address);
    if (section != nullptr && (section->name == "__stubs" || section->name == "__auth_stubs")) {
        bare.kind = BareCode::Kind::kStubs;
        range.start = address;
    } else if (auto function = functions_.find(address)) {
        name = function->name;
        if (function->range.size <= kLargestFunction) {
            bare.kind = BareCode::Kind::kFunction;
            range = function->range;
        }
    }
    Buffer code = file_.read_or_empty(range);
    bare.bytes = code;
    bare.offset = raw(address) - raw(range.start);

    return with_arch(file_.cpu(), [&]<class Arch>(Arch) -> Recipe {
        if (name == "start" || name == "thread_start" || name == "start_wqthread")
            return Arch::root();
        auto after = std::ranges::upper_bound(entries_, raw(address), {}, &CompactEntry::start);
        CompactEntry entry = after != entries_.begin() ? *(after - 1) : CompactEntry{};
        const Rule* described = table_.find(address);
        // The frame pointer would skip the function that the signal has interrupted.
        if (name == "_sigtramp")
            return described != nullptr && described->signal_frame
                       ? Recipe{Recipe::Basis::kTable, *described}
                       : Recipe{.basis = Recipe::Basis::kNone};
        if (bare.kind == BareCode::Kind::kStubs) return Arch::infer(bare);
        if (auto rule = expand(entry, bare)) return {Recipe::Basis::kTable, *rule};
        if (described == nullptr) return code.empty() ? Arch::frame_pointer() : Arch::infer(bare);
        auto ending =
            std::same_as<Arch, Amd64> && interrupted && bare.kind == BareCode::Kind::kFunction
                ? x86_64::in_epilogue(bare)
                : std::nullopt;
        return {Recipe::Basis::kTable, ending.value_or(*described)};
    });
}

}  // namespace sonde::unwind
