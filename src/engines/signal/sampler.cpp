// Signal-safe: no lock or allocation.
#include "engines/signal/sampler.hpp"

#include <sched.h>
#include <unistd.h>

#include <new>

#include "base/clock.hpp"
#include "engines/local/threads.hpp"
#include "engines/signal/context.hpp"
#include "engines/signal/memory.hpp"
#include "unwind/walker.hpp"

namespace sonde::engines::signal {
namespace {

using unwind::End;
using unwind::Recipe;

/// A handler waits this long at most for the worker to read a new library. It may wait in vain: the
/// worker may need a lock that the interrupted code holds.
constexpr Nanoseconds kMaxWait = 10 * kMillisecond;
/// All handlers together wait for at most this part of the time, after a first allowance.
constexpr int64_t kWaitShare = 200;
constexpr Nanoseconds kWaitAllowance = 100 * kMillisecond;

/// It starts as zeros, and only the pages that are used become resident.
struct Workspace {
    alignas(64) std::array<uint8_t, 96 * kKiB> stack;
    bool is_ready;
    Window window;
    local::ThreadLabels::Packed labels;
    unwind::RuleCache cache;
    std::array<Address, kMaxFrames> frames;
};

constinit Workspace* workspaces = nullptr;
constinit size_t place_count = 0;
constinit std::atomic<Nanoseconds> waits_paid_until = 0;

/// At a low rate the caches are cold, and each system call costs as much as a short walk.
constexpr uint8_t kSamplesPerName = 16;
SONDE_THREAD_LOCAL uint32_t known_tid = 0;
SONDE_THREAD_LOCAL uint8_t samples_taken = 0;

class LiveCode final : public unwind::CodeReader {
public:
    explicit LiveCode(uint64_t bias) noexcept : bias_(bias) {}
    Bytes read(ImageAddress start, std::span<uint8_t> room) const override {
        return read_safely(bias_ + raw(start), room);
    }

private:
    uint64_t bias_;
};

/// The walker's ModuleSet. It notes what the map lacks.
struct MapReader {
    const CodeMap& map;
    bool needs_worker = false;

    uint64_t version() const noexcept { return map.version; }

    [[gnu::noinline]] Recipe find(Address address, bool interrupted) noexcept {
        const Region* region = map.region_at(address);
        if (region == nullptr) {
            std::array<uint8_t, 1> byte{};
            if (read_safely(address, byte).empty()) return {};
            constexpr uint32_t kMostFutileScans = 4;
            exchange.is_stale = true;
            needs_worker |= interrupted || exchange.futile_scans < kMostFutileScans;
            return {};
        }
        const trace::Module& module = *region->mapping.module;
        if (module.description.kind == trace::ModuleKind::kAnonymous) return Arch::frame_pointer();
        if (!module.elf) return {.basis = Recipe::Basis::kFileMissing};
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

    void note_stale() noexcept {
        exchange.is_stale = true;
        needs_worker = true;
    }

    /// How many of the frames lie in code that is still what the map says. A library that is on the
    /// stack cannot be unloaded while its thread is in here, so the answer holds for the sample.
    size_t count_proven(std::span<const Address> frames) noexcept {
        std::array<const Region*, 8> proven{};
        size_t proofs = 0;
        const Region* region = nullptr;
        for (size_t i = 0; i < frames.size(); i++) {
            if (region != nullptr &&
                frames[i] - region->mapping.start < region->mapping.end - region->mapping.start)
                continue;
            region = map.region_at(frames[i]);
            if (region == nullptr || region->permanent ||
                std::ranges::find(proven, region) != proven.end())
                continue;
            if (!region->is_current()) {
                note_stale();
                return i;
            }
            proven[proofs++ % proven.size()] = region;
        }
        return frames.size();
    }
};

bool wait_for_worker(Nanoseconds deadline) noexcept {
    Nanoseconds start = monotonic_now();
    Nanoseconds paid_until = std::max(waits_paid_until.load(), start);
    if (start >= deadline || paid_until - start > kWaitShare * kWaitAllowance) return false;
    bool answered = exchange.requests.await(exchange.requests.ask(), deadline);
    Nanoseconds end = monotonic_now();
    waits_paid_until = std::max(waits_paid_until.load(), end) + kWaitShare * (end - start);
    return answered;
}

struct Job {
    const ucontext_t& context;
    Nanoseconds weight;
    Workspace& space;
};

[[gnu::hot, gnu::flatten]] void sample(void* argument) noexcept {
    auto& [context, weight, space] = *static_cast<Job*>(argument);
    if (!std::exchange(space.is_ready, true)) new (&space.cache) unwind::RuleCache;
    if (known_tid == 0) known_tid = local::own_tid();
    SampleHeader header{.time = monotonic_now(),
                        .weight = weight,
                        .tid = known_tid,
                        .cpu = static_cast<uint32_t>(::sched_getcpu())};
    if (samples_taken++ % kSamplesPerName == 0) header.name = local::ThreadName::current();
    unwind::Registers registers = read_registers(context);
    LiveStack stack(registers.get(Arch::kRoles.stack_pointer).value_or(0), space.window);
    for (const CodeMap* map = exchange.map; map != nullptr && map->version != header.version;
         map = exchange.map) {
        MapReader reader{*map};
        unwind::Walk walk = unwind::walk<Arch>(registers, stack, reader, space.cache, space.frames);
        size_t proven = reader.count_proven(std::span(space.frames).first(walk.frame_count));
        header.version = map->version;
        header.frame_count = static_cast<uint32_t>(proven);
        // There is no copy here: a stack word that cannot be read was never one.
        header.end = proven < walk.frame_count     ? End::kPending
                     : walk.end == End::kStackCopy ? End::kBadUnwindInfo
                                                   : walk.end;
        if (!reader.needs_worker) break;
        if (wait_for_worker(header.time + kMaxWait)) continue;
        if (header.end == End::kUnmappedCode) header.end = End::kPending;
        break;
    }
    if (header.version == 0) return;

    std::string_view labels;
    if (const local::ThreadSlot* slot = local::current_slot)
        labels = slot->labels.read(local::ThreadLabels::kPresent, space.labels).value_or("");
    exchange.samples.push({local::bytes_of(std::span(&header, 1)),
                           local::bytes_of(std::span(space.frames).first(header.frame_count)),
                           as_bytes(labels)});
    if (exchange.samples.is_filling()) local::doorbell.ring();
}

}  // namespace

constinit Exchange exchange;

bool prepare_sampler() noexcept {
    if (workspaces == nullptr) {
        // More than there are CPUs, since a handler can be preempted.
        place_count = std::clamp<size_t>(2 * static_cast<size_t>(::sysconf(_SC_NPROCESSORS_ONLN)),
                                         16, local::LeasePool::kMaxPlaces);
        workspaces = static_cast<Workspace*>(local::map_zeros(place_count * sizeof(Workspace)));
    }
    return workspaces != nullptr && exchange.samples.prepare();
}

void reset_sampler_after_fork() noexcept {
    exchange.map = nullptr;
    exchange.leases.reset_after_fork([](size_t place) { workspaces[place].is_ready = false; });
    exchange.samples.reset_after_fork();
    waits_paid_until = 0;
    known_tid = samples_taken = 0;
}

[[gnu::hot]] void take_sample(const ucontext_t& context, Nanoseconds weight) noexcept {
    if (exchange.map == nullptr) return;
    auto place = exchange.leases.take(place_count);
    if (!place) return exchange.samples.count_dropped();
    Job job{context, weight, workspaces[*place]};
    call_on_stack(job.space.stack.data() + job.space.stack.size(), sample, &job);
    exchange.leases.give_back(*place);
}

}  // namespace sonde::engines::signal
