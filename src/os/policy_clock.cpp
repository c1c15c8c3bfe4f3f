#include "os/policy_clock.hpp"

#include "os/clock.hpp"
#include "os/files/file.hpp"

namespace sonde {
namespace {

class RealClock final : public Clock {
public:
    Nanoseconds now() const override { return monotonic_now(); }
    Nanoseconds wall_time() const override { return wall_now(); }
    void sleep(Nanoseconds duration) override { wait_until_ready(-1, duration); }
};

constinit RealClock the_real_clock;

}  // namespace

Clock& real_clock() { return the_real_clock; }

}  // namespace sonde
