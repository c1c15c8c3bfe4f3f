#include "sonde/perf/sampler.hpp"

#include <sys/ioctl.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <climits>
#include <map>

#include "perf/abi.hpp"
#include "perf/diagnosis.hpp"
#include "perf/spread.hpp"

namespace sonde::perf {

struct Sampler::State {
    explicit State(Kernel& system) : kernel(system) {}
    State(const State&) = delete;
    State& operator=(const State&) = delete;
    ~State() {
        if (set >= 0) kernel.close(set);
        if (waker >= 0) kernel.close(waker);
    }

    Result<> map_rings(std::vector<Opened> opened, size_t ring_size);
    Result<> wait(std::chrono::nanoseconds timeout);

    Kernel& kernel;
    std::vector<Event> leaders;
    std::vector<Timing> timings;
    std::vector<Event> members;
    std::vector<Ring*> rings;
    /// The one that the caller's record lies in.
    Ring* lent = nullptr;
    /// The waker, and then the leaders that have not hung up.
    std::vector<pollfd> polled;
    int waker = -1;
    int set = -1;
    /// The descriptor alone would go unseen while records keep coming.
    std::atomic<bool> is_woken = false;
};

Result<> Sampler::State::map_rings(std::vector<Opened> opened, size_t ring_size) {
    std::map<int, const Event*> owners;
    leaders.reserve(opened.size());
    for (Opened& target : opened) {
        Event& leader = leaders.emplace_back(std::move(target.events[0]));
        timings.push_back(target.timing);
        std::move(target.events.begin() + 1, target.events.end(), std::back_inserter(members));
        auto [owner, is_new] = owners.try_emplace(target.cpu, &leader);
        if (Result<> mapped =
                is_new ? leader.map_ring(ring_size) : leader.share_ring(*owner->second);
            !mapped)
            return mapped;
        if (is_new) rings.push_back(&leader.ring());
    }
    return {};
}

Result<> Sampler::State::wait(std::chrono::nanoseconds timeout) {
    using std::chrono::milliseconds;
    auto limited = std::clamp<std::chrono::nanoseconds>(timeout, {}, milliseconds(INT_MAX));
    int status =
        kernel.poll(polled, static_cast<int>(std::chrono::ceil<milliseconds>(limited).count()));
    if (status < 0)
        return status == -EINTR ? Result<>() : plain_failure("waiting for records", -status);
    if (uint64_t wakes = 0; polled[0].revents != 0) kernel.read(waker, {&wakes, 1});
    // They would stay ready for ever.
    std::erase_if(polled, [&](const pollfd& entry) {
        bool is_over = (entry.revents & (POLLHUP | POLLERR | POLLNVAL)) != 0 && entry.fd != waker;
        if (is_over) kernel.remove_from_set(set, entry.fd);
        return is_over;
    });
    return {};
}

Result<Sampler> Sampler::open(const Builder& event, const Scope& scope, size_t ring_size,
                              Kernel& kernel) {
    return start({event}, scope, ring_size, kernel);
}

Result<Sampler> Sampler::open_group(std::vector<Builder> members, const Scope& scope,
                                    size_t ring_size, Kernel& kernel) {
    if (!members.empty())
        members[0].sample(PERF_SAMPLE_READ | PERF_SAMPLE_TID).attributes().read_format |=
            PERF_FORMAT_GROUP;
    return start(std::move(members), scope, ring_size, kernel);
}

Result<Sampler> Sampler::start(std::vector<Builder> members, const Scope& scope, size_t ring_size,
                               Kernel& kernel) {
    if (members.empty() || ring_size == 0)
        return Error{"a sampler needs an event and a ring", EINVAL, Cause::kInvalid};
    perf_event_attr& attributes = members[0].attributes();
    bool is_dummy =
        attributes.type == PERF_TYPE_SOFTWARE && attributes.config == PERF_COUNT_SW_DUMMY;
    if (attributes.sample_period == 0 && !is_dummy)
        return Error{"a sampler needs a period or a frequency", EINVAL, Cause::kInvalid};
    if (attributes.sample_stack_user >= ring_size)
        return Error{"the ring is too small for one sample's stack", EINVAL, Cause::kInvalid};
    if (attributes.write_backward)
        return Error{"a sampler reads no backward ring", EINVAL, Cause::kInvalid};
    attributes.read_format |=
        PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | kFormatLost;
    // The kernel's default is to wake nobody until the ring is half full.
    if (attributes.wakeup_events == 0) {
        attributes.watermark = true;
        attributes.wakeup_watermark = 1;
    }
    // The kernel takes no member whose clock differs.
    for (Builder& member : members) {
        if (attributes.use_clockid) member.clock(attributes.clockid);
    }
    auto opened = open_across(scope, members, true, kernel);
    if (!opened && opened.error().code == EINVAL) {
        // Linux 6.0 added it.
        attributes.read_format &= ~kFormatLost;
        opened = open_across(scope, members, true, kernel);
    }
    if (!opened) return opened.error();
    auto state = std::make_unique<State>(kernel);
    if (Result<> mapped = state->map_rings(*std::move(opened), ring_size); !mapped)
        return mapped.error();
    state->waker = kernel.open_waker();
    if (state->waker < 0) return plain_failure("eventfd", -state->waker);
    state->polled.push_back({state->waker, POLLIN, 0});
    for (const Event& leader : state->leaders)
        state->polled.push_back({leader.descriptor(), POLLIN, 0});
    state->set = kernel.open_set(state->polled);
    if (state->set < 0) return plain_failure("epoll", -state->set);
    return Sampler(std::move(state));
}

Sampler::Sampler(std::unique_ptr<State> state) noexcept : state_(std::move(state)) {}
Sampler::Sampler(Sampler&& other) noexcept = default;
Sampler& Sampler::operator=(Sampler&& other) noexcept = default;
Sampler::~Sampler() = default;

Result<> Sampler::enable() { return control_all(state_->leaders, PERF_EVENT_IOC_ENABLE); }
Result<> Sampler::disable() { return control_all(state_->leaders, PERF_EVENT_IOC_DISABLE); }
int Sampler::descriptor() const noexcept { return state_->set; }
const Layout& Sampler::layout() const noexcept { return state_->leaders[0].layout(); }
std::span<Event> Sampler::events() noexcept { return state_->leaders; }

Result<Reading> Sampler::count() const {
    size_t group_size = 1 + state_->members.size() / state_->leaders.size();
    std::vector<uint64_t> buffer(Readings::size_for(layout().read_format, group_size) /
                                 sizeof(uint64_t));
    Reading sum;
    for (size_t i = 0; i < state_->leaders.size(); i++) {
        Result<Readings> part = state_->leaders[i].read(buffer);
        if (!part) return part.error();
        sum += settled((*part)[0], state_->timings[i]);
    }
    return sum;
}

std::optional<Record> Sampler::try_read() noexcept {
    State& state = *state_;
    if (state.lent != nullptr) std::exchange(state.lent, nullptr)->release();
    std::optional<Record> oldest;
    for (Ring* ring : state.rings) {
        if (ring->tail() == ring->head()) ring->refresh();
        std::optional<Record> record = ring->peek();
        if (!record || (oldest && time_of(*oldest, layout()) <= time_of(*record, layout())))
            continue;
        oldest = record;
        state.lent = ring;
    }
    if (oldest) state.lent->consume(*oldest);
    return oldest;
}

Result<Sampler::Next> Sampler::read(std::chrono::nanoseconds timeout) {
    using Clock = std::chrono::steady_clock;
    State& state = *state_;
    std::optional<Clock::time_point> start;
    // Polling takes away the kernel's sign that a ring is ready, so the rings are checked last.
    for (;;) {
        if (state.is_woken.load(std::memory_order_relaxed) && state.is_woken.exchange(false))
            return Next{Status::kWoken};
        if (auto record = try_read()) return Next{Status::kRecord, *record};
        if (state.polled.size() == 1) return Next{Status::kEnded};
        Clock::time_point now = Clock::now();
        if (start && now - *start >= timeout) return Next{Status::kTimedOut};
        start = start.value_or(now);
        if (Result<> waited = state.wait(timeout - (now - *start)); !waited) return waited.error();
    }
}

void Sampler::wake() noexcept {
    int saved = errno;
    state_->is_woken = true;
    state_->kernel.wake(state_->waker);
    errno = saved;
}

}  // namespace sonde::perf
