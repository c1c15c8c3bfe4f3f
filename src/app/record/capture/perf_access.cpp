#include "app/record/capture/perf_access.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "engines/timer/overflow_signal.hpp"
#include "os/filter.hpp"
#include "sonde/perf/builder.hpp"

namespace sonde::record {

Result<> check_perf_survivable() {
    if (survives_filter([] { return perf::Kernel::system().open({}, 0, -1, -1, ~0UL) < 0; }))
        return {};
    return fail(
        "a seccomp filter kills whoever calls perf_event_open. Allow that system call in the "
        "filter");
}

bool can_open_perf_events() {
    return check_perf_survivable() &&
           engines::timer::OverflowSignal::open(static_cast<uint32_t>(::getpid()));
}

Result<engines::ChosenEvent> choose_event(const Options& options) {
    if (options.event.starts_with('{') || perf::split_names(options.event).size() > 1)
        return Error{"record samples on one event at a time", 0, Cause::kInvalid};
    SONDE_ASSIGN(perf::Builder event, perf::Builder::named(options.event));
    const perf_event_attr& attributes = event.attributes();
    if (attributes.exclude_kernel && attributes.type == PERF_TYPE_SOFTWARE && event.needs_kernel())
        return Error{options.event + " happens only in the kernel, so leave out the :u", 0,
                     Cause::kInvalid};
    bool is_rare =
        attributes.type == PERF_TYPE_TRACEPOINT || attributes.type == PERF_TYPE_BREAKPOINT;
    if (options.period != 0) {
        event.period(options.period);
    } else if (options.has_rate || attributes.sample_period == 0) {
        is_rare && !options.has_rate ? event.period(1)
                                     : event.frequency(static_cast<uint64_t>(options.rate));
    }
    return engines::ChosenEvent{
        event.name(), attributes, event.is_clock(),
        !attributes.exclude_kernel && (event.needs_kernel() || attributes.exclude_user)};
}

}  // namespace sonde::record
