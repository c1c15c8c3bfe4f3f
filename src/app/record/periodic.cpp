#include "app/record/periodic.hpp"

namespace sonde::record {

bool Periodic::rotate(Subject& subject, Sampling& sampling, side_files::Watcher& watcher,
                      const Clock& clock) {
    std::optional<Nanoseconds> end = sampling.engine().flush();
    if (!end) return false;
    // A JIT compiler may have reused an address since its files were last read.
    watcher.poll_now();
    journal::UsageEvent total = subject.usage(sampling.engine());
    total.time = *end;
    end_period(sampling, total);
    begin_period(sampling, *end);
    sampling.begin_period(*end, clock.wall_time() - (clock.now() - *end));
    return true;
}

}  // namespace sonde::record
