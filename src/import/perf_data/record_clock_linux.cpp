#include <sys/prctl.h>

#include <array>
#include <ctime>

#include "import/perf_data/record_clock.hpp"
#include "sonde/perf/sampler.hpp"

namespace sonde::perf_data {

std::optional<Nanoseconds> read_record_clock(const perf_event_attr& attributes,
                                             bool may_open_events) {
    if (attributes.use_clockid) {
        timespec now{};
        if (::clock_gettime(attributes.clockid, &now) != 0) return std::nullopt;
        return now.tv_sec * kSecond + now.tv_nsec;
    }
    if (!may_open_events) return std::nullopt;
    auto sampler =
        perf::Sampler::open(perf::Builder::software(PERF_COUNT_SW_DUMMY)
                                .user_only()
                                .track_tasks()
                                .sample(PERF_SAMPLE_TIME),
                            perf::Scope::this_thread(), perf::Kernel::system().page_size());
    // Giving the thread the name that it has makes the kernel write a record.
    std::array<char, 16> name{};
    if (!sampler || !sampler->enable() || ::prctl(PR_GET_NAME, name.data()) != 0 ||
        ::prctl(PR_SET_NAME, name.data()) != 0)
        return std::nullopt;
    std::optional<perf::Record> record = sampler->try_read();
    if (!record) return std::nullopt;
    return static_cast<Nanoseconds>(perf::time_of(*record, sampler->layout()));
}

}  // namespace sonde::perf_data
