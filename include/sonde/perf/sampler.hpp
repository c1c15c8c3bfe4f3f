#pragma once

#include <chrono>
#include <memory>

#include "sonde/perf/builder.hpp"
#include "sonde/perf/event.hpp"
#include "sonde/perf/scope.hpp"

namespace sonde::perf {

/// Reads an event's records where the kernel wrote them. One thread reads at a time; any thread may
/// enable, disable, count and wake. It does not serve the child of a fork.
class Sampler {
public:
    enum class Status : uint8_t {
        kRecord,
        kTimedOut,
        kWoken,
        kEnded,  // all that it watched has exited, and the rings are empty
    };
    struct Next {
        Status status = Status::kTimedOut;
        Record record;
    };
    static constexpr std::chrono::nanoseconds kForever = std::chrono::nanoseconds::max();
    static constexpr size_t kDefaultRingSize = size_t{256} * 1024;

    /// It opens disabled. A plain thread has one ring, and other scopes one for each CPU.
    /// `ring_size` is a power of two. `kernel` must outlive the sampler.
    static Result<Sampler> open(const Builder& event, const Scope& scope = Scope::this_thread(),
                                size_t ring_size = kDefaultRingSize,
                                Kernel& kernel = Kernel::system());
    /// Samples on the first of a group. Each sample has the readings of all.
    static Result<Sampler> open_group(std::vector<Builder> members,
                                      const Scope& scope = Scope::this_thread(),
                                      size_t ring_size = kDefaultRingSize,
                                      Kernel& kernel = Kernel::system());
    Sampler(Sampler&& other) noexcept;
    Sampler& operator=(Sampler&& other) noexcept;
    ~Sampler();

    Result<> enable();
    /// What the rings hold can still be read.
    Result<> disable();
    /// The sampled event's own count, which is not scaled for a process or an inherited event.
    /// From Linux 6.0 on, its `lost` has the records too that no Lost record has told of yet.
    Result<Reading> count() const;

    /// The next record, without a system call. It is valid until the next read of either kind,
    /// which gives its space back to the kernel. Of several rings, the one with the oldest record
    /// goes first if records have times.
    std::optional<Record> try_read() noexcept;
    /// Waits for one. Signals do not end the wait.
    Result<Next> read(std::chrono::nanoseconds timeout = kForever);
    /// Makes the `read` that is waiting, or else the next, return kWoken. Signal-safe.
    void wake() noexcept;
    /// For event loops: once it is readable, call `read({})`, which does not wait, until the status
    /// is kTimedOut or kEnded.
    int descriptor() const noexcept;

    const Layout& layout() const noexcept;
    Decoded decode(const Record& record) const noexcept { return perf::decode(record, layout()); }
    /// The sampled event on each thread and CPU, for other requests.
    std::span<Event> events() noexcept;

private:
    struct State;
    explicit Sampler(std::unique_ptr<State> state) noexcept;
    static Result<Sampler> start(std::vector<Builder> members, const Scope& scope, size_t ring_size,
                                 Kernel& kernel);

    std::unique_ptr<State> state_;
};

}  // namespace sonde::perf
