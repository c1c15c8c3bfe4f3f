#include "session/budget.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "os/environment.hpp"

namespace sonde::session {
namespace {

constexpr Nanoseconds kBudgetWindow = kSecond;
constexpr Nanoseconds kLeastSaving = 10 * kSecond;
/// The credit at the start, when the profiler reads the tables of every binary.
constexpr Nanoseconds kAdvance = 5 * kSecond;

}  // namespace

Budget::Budget(const Clock& clock, double percent, Nanoseconds period, Nanoseconds used)
    : clock_(clock),
      percent_(percent),
      share_(percent > 0 ? percent / 100 * cpu_count() : 0),
      most_credit_(share_ * static_cast<double>(std::max(kLeastSaving, 2 * period))),
      credit_(share_ * kAdvance),
      checked_at_(clock.now()),
      used_(used) {}

bool Budget::update(Nanoseconds used, double rate) {
    Nanoseconds now = clock_.now();
    if (share_ == 0 || now - checked_at_ < kBudgetWindow) return false;
    double allowed = share_ * static_cast<double>(now - std::exchange(checked_at_, now));
    auto spent = static_cast<double>(std::max<Nanoseconds>(used - std::exchange(used_, used), 0));
    credit_ = std::clamp(credit_ + allowed - spent, -most_credit_, most_credit_);
    uint32_t before = divisor_;
    if (credit_ < 0) {
        // Not all of the cost follows the rate, so the rate falls in small steps.
        constexpr uint32_t kLargestStep = 4;
        for (uint32_t step = 1; step < kLargestStep && spent > allowed * step && rate >= 2 * step;
             step *= 2)
            divisor_ *= 2;
    } else if (divisor_ > 1 && 2 * spent < allowed) {
        divisor_ /= 2;
    }
    return divisor_ != before;
}

std::string Budget::warning() const {
    return format(
        "the rate was lowered to keep Sonde within {}% of the machine. Each sample weighs more, "
        "so times stay true",
        percent_);
}

}  // namespace sonde::session
