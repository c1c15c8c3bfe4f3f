// Unwinds its own stack from below 64 distinct functions, with Sonde's walker and with libunwind.
#define UNW_LOCAL_ONLY
#include <benchmark/benchmark.h>
#include <libunwind.h>
#include <unistd.h>

#include "tracking/address_space.hpp"
#include "tracking/modules.hpp"
#include "tracking/system.hpp"
#include "unwind/arch.hpp"
#include "unwind/walker.hpp"

namespace {

using namespace sonde;

constexpr int kFunctions = 64;
constexpr size_t kMaxFrames = 256;

/// Reads the live stack, with the same check of bounds that the recorder makes on a copy.
[[gnu::noinline]] size_t walk_with_sonde(tracking::AddressSpace& space, unwind::RuleCache& cache,
                                         std::span<Address> frames) {
    unwind::Registers registers;
    const uint8_t* sp = nullptr;
    uint64_t fp = 0;
    asm volatile("lea (%%rip), %0; mov %%rsp, %1; mov %%rbp, %2"
                 : "=a"(registers.instruction), "=c"(sp), "=d"(fp));
    auto start = reinterpret_cast<Address>(sp);
    registers.set(unwind::NativeArch::kRoles.stack_pointer, start);
    registers.set(unwind::NativeArch::kRoles.frame_pointer, fp);
    unwind::StackCopy stack(start, {sp, reinterpret_cast<const uint8_t*>(environ)});
    unwind::Walk walk = unwind::walk<unwind::NativeArch>(registers, stack, space, cache, frames);
    return walk.end == journal::WalkEnd::kRoot ? walk.frame_count : 0;
}

template <class Walk>
void measure(benchmark::State& state, Walk walk) {
    size_t frames = walk();
    if (frames <= kFunctions) return state.SkipWithError("the stack is not whole");
    while (state.KeepRunning()) benchmark::DoNotOptimize(walk());
    state.counters["frames"] = static_cast<double>(frames);
}

void with_sonde(benchmark::State& state) {
    tracking::Modules modules;
    tracking::AddressSpace space;
    for (const tracking::MappedFile& file :
         tracking::scan_mappings(static_cast<uint32_t>(getpid()))) {
        space.map(tracking::Mapping::of(file, modules.identify(file)));
    }
    auto cache = std::make_unique<unwind::RuleCache>();
    std::array<Address, kMaxFrames> frames{};
    measure(state, [&] { return walk_with_sonde(space, *cache, frames); });
}

void with_libunwind(benchmark::State& state) {
    std::array<void*, kMaxFrames> frames{};
    measure(state, [&] { return static_cast<size_t>(unw_backtrace(frames.data(), kMaxFrames)); });
}

/// Each level is a function of its own, with a frame of its own size.
template <int Level>
[[gnu::noinline]] void descend(benchmark::State& state, void (*leaf)(benchmark::State&)) {
    std::array<char, 16 + Level % 7 * 24> pad{};
    benchmark::DoNotOptimize(pad);
    if constexpr (Level > 1) {
        descend<Level - 1>(state, leaf);
    } else {
        leaf(state);
    }
    benchmark::DoNotOptimize(pad);
}

void bench(benchmark::State& state, void (*leaf)(benchmark::State&)) {
    descend<kFunctions>(state, leaf);
}

BENCHMARK_CAPTURE(bench, sonde, with_sonde);
BENCHMARK_CAPTURE(bench, libunwind, with_libunwind);

}  // namespace
