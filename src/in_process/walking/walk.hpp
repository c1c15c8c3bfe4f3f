// Signal-safe: no lock or allocation.
#pragma once

#include <new>

#include "in_process/walking/context.hpp"
#include "in_process/walking/exchange.hpp"
#include "unwind/walker.hpp"

namespace sonde::in_process {
namespace detail {

class LiveCode final : public unwind::CodeReader {
public:
    explicit LiveCode(uint64_t bias) noexcept : bias_(bias) {}
    Bytes read(ImageAddress start, std::span<uint8_t> buffer) const override {
        return read_safely(bias_ + raw(start), buffer);
    }

private:
    uint64_t bias_;
};

/// The walker's ModuleSet. It notes what the map lacks.
struct MapReader {
    Exchange& exchange;
    const CodeMap& map;
    unwind::GeneratedRules& generated_rules;
    Nanoseconds now = 0;
    bool needs_worker = false;

    uint64_t version() const noexcept { return map.version; }

    [[gnu::noinline]] unwind::Recipe find(Address address, bool interrupted) noexcept {
        using unwind::Recipe;
        const Region* region = map.region_at(address);
        if (region == nullptr) {
            std::array<uint8_t, 1> byte{};
            if (read_safely(address, byte).empty()) return {};
            constexpr uint32_t kMostFutileScans = 4;
            exchange.is_stale = true;
            needs_worker |= interrupted || exchange.futile_scans < kMostFutileScans;
            return {};
        }
        const tracking::Module& module = *region->mapping.module;
        if (module.description.kind == journal::ModuleKind::kAnonymous)
            return generated_code_recipe(Arch{});
        if (!module.file) return {.basis = Recipe::Basis::kFileMissing};
        uint64_t bias = region->mapping.bias;
        Recipe recipe = region->image != nullptr ? region->image->peek(ImageAddress{address - bias},
                                                                       interrupted, LiveCode(bias))
                                                 : Recipe{.basis = Recipe::Basis::kPending};
        if (recipe.basis == Recipe::Basis::kPending) {
            std::atomic_ref(region->wants)
                .fetch_or(region->image != nullptr ? Region::kFallbacks : Region::kTables);
            needs_worker = true;
        }
        return recipe;
    }

    bool may_return_to(Address address) const noexcept {
        const Region* region = map.region_at(address - 1);
        if (region == nullptr || !region->mapping.module->file) return region != nullptr;
        std::array<uint8_t, unwind::kLongestCall> buffer{};
        Bytes code = read_safely(address - buffer.size(), buffer);
        return code.size() != buffer.size() || Arch::ends_in_call(code);
    }

    std::optional<unwind::Rule> examine_generated(Address address, bool interrupted) noexcept {
        if (unwind::kNativeCpu != journal::Cpu::kAmd64) return std::nullopt;
        return generated_rules.find({LiveCode(0), ImageAddress{address}, interrupted}, now);
    }

    void note_stale() noexcept {
        exchange.is_stale = true;
        needs_worker = true;
    }

    /// How many frames, from the leaf on, lie in code that still matches the map. A library on the
    /// stack cannot be unloaded while its thread is in this function, so the result stays valid for
    /// the sample.
    size_t count_revalidated(std::span<const Address> frames) noexcept {
        std::array<const Region*, 8> revalidated{};
        size_t checks = 0;
        const Region* region = nullptr;
        for (size_t i = 0; i < frames.size(); i++) {
            if (region != nullptr &&
                frames[i] - region->mapping.start < region->mapping.end - region->mapping.start)
                continue;
            region = map.region_at(frames[i]);
            if (region == nullptr || region->permanent ||
                std::ranges::find(revalidated, region) != revalidated.end())
                continue;
            if (!region->is_current()) {
                note_stale();
                return i;
            }
            revalidated[checks++ % revalidated.size()] = region;
        }
        return frames.size();
    }
};

}  // namespace detail

/// Walks the calling thread's stack from `registers`. The caller holds the lease of `space`.
inline Walked walk(Exchange& exchange, Workspace& space, const unwind::Registers& registers,
                   Nanoseconds now) noexcept {
    using journal::WalkEnd;
    if (!std::exchange(space.is_ready, true)) new (&space.cache) unwind::RuleCache;
    LiveStack stack(registers.get(Arch::kRoles.stack_pointer).value_or(0), space.window);
    Walked walked;
    for (const CodeMap* map = exchange.map; map != nullptr && map->version != walked.version;
         map = exchange.map) {
        detail::MapReader reader{exchange, *map, space.generated_rules, now};
        unwind::Walk walk = unwind::walk<Arch>(registers, stack, reader, space.cache, space.frames);
        size_t revalidated =
            reader.count_revalidated(std::span(space.frames).first(walk.frame_count));
        // The live stack is read, not a copy, so an unreadable stack word means that the unwind
        // info was wrong.
        walked = {map->version, static_cast<uint32_t>(revalidated),
                  revalidated < walk.frame_count ? WalkEnd::kPending
                  : lacks_memory(walk.end)       ? WalkEnd::kBadUnwindInfo
                                                 : walk.end};
        if (!reader.needs_worker) break;
        if (exchange.wait_for_worker(now + exchange.wait_limits.longest)) continue;
        if (walked.end == WalkEnd::kUnmappedCode) walked.end = WalkEnd::kPending;
        break;
    }
    return walked;
}

}  // namespace sonde::in_process
