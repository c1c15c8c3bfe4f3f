// Signal-safe: no lock or allocation.
#include "engines/signal/sampler.hpp"

#include <sched.h>

#include "os/clock.hpp"

namespace sonde::engines::signal {
namespace {

/// The thread's name is read only this often. At a low rate the caches are cold, and each system
/// call costs as much as a short walk.
constexpr uint8_t kSamplesPerName = 16;
SONDE_THREAD_LOCAL uint32_t known_tid = 0;
SONDE_THREAD_LOCAL uint8_t samples_taken = 0;

struct Job {
    const ucontext_t& context;
    Nanoseconds weight;
    in_process::Workspace& space;
};

[[gnu::hot, gnu::flatten]] void sample(void* argument) noexcept {
    auto& [context, weight, space] = *static_cast<Job*>(argument);
    if (known_tid == 0) known_tid = in_process::own_tid();
    SampleHeader header{.time = monotonic_now(),
                        .weight = weight,
                        .tid = known_tid,
                        .cpu = static_cast<uint32_t>(::sched_getcpu())};
    if (samples_taken++ % kSamplesPerName == 0) header.name = in_process::ThreadName::current();
    unwind::Registers registers = in_process::read_registers(context);
    header.stack = in_process::walk(exchange, space, registers, header.time);
    if (header.stack.version == 0) return;
    exchange.begin_hold(space, registers, header.stack);
    header.cost = monotonic_now() - header.time;
    exchange.samples.push(
        {in_process::bytes_of(std::span(&header, 1)),
         in_process::bytes_of(std::span(space.frames).first(header.stack.frame_count)),
         as_bytes(in_process::own_labels(space))});
    if (exchange.samples.is_filling()) in_process::doorbell.ring();
    if (header.stack.hold != 0) exchange.end_hold(space);
}

}  // namespace

// The limits are short, since the worker may need a lock that the interrupted code holds.
constinit in_process::Exchange exchange{
    {.longest = 10 * kMillisecond, .share = 200, .allowance = 100 * kMillisecond}};

void reset_sampler_after_fork() noexcept {
    exchange.reset_after_fork();
    known_tid = samples_taken = 0;
}

[[gnu::hot]] void take_sample(const ucontext_t& context, Nanoseconds weight,
                              bool was_blocked) noexcept {
    if (exchange.map == nullptr) return;
    if (was_blocked) {
        SampleHeader header{.time = monotonic_now(),
                            .weight = weight,
                            .tid = in_process::own_tid(),
                            .was_blocked = true};
        exchange.samples.push({in_process::bytes_of(std::span(&header, 1))});
        return;
    }
    auto place = exchange.leases.take(exchange.workspace_count);
    if (!place) return exchange.samples.count_dropped();
    Job job{context, weight, exchange.workspaces[*place]};
    in_process::call_on_stack(job.space.stack.data() + job.space.stack.size(), sample, &job);
    exchange.leases.give_back(*place);
}

}  // namespace sonde::engines::signal
