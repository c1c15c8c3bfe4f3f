#include "profile/waits/glimpses.hpp"

namespace sonde::profile {

// Time without a CPU, and time without a stack, are written later than they were spent.
bool Glimpses::shows_its_moment(RowId id) const {
    Index stack = profile_.threads[id.thread].samples.stack[id.row];
    journal::WaitKind kind = detail_of(profile_, id).kind;
    return kind != journal::WaitKind::kReady && kind != journal::WaitKind::kThrottled &&
           stack != kNone && profile_.stacks[stack].parent != kNone;
}

const Stretch* Glimpses::find_row(const WaitDetail& glimpse) const {
    auto found = activities_.find(glimpse.culprit);
    if (found == activities_.end()) return nullptr;
    Timeline::Range range = found->second.around(glimpse.start, glimpse.end);
    const Stretch* wait = nullptr;
    for (size_t i = range.first; i < range.last; i++) {
        const Stretch& stretch = found->second[i];
        if (stretch.start > glimpse.end || !shows_its_moment(stretch.row)) continue;
        // A sample's time is exact, while a wait that was polled may reach too far.
        if (stretch.start == stretch.end) return &stretch;
        if (stretch.end >= glimpse.end && wait == nullptr) wait = &stretch;
    }
    return wait;
}

void Glimpses::charge(RowId waiter, Index group) {
    const WaitDetail& glimpse = detail_of(profile_, waiter);
    Debt& debt =
        debts_.try_emplace({glimpse.culprit, group}, Debt{{waiter, false, group}}).first->second;
    bool has_moment = glimpse.start < glimpse.end;
    const Stretch* row = has_moment ? find_row(glimpse) : nullptr;
    (has_moment && row == nullptr ? debt.while_running : debt.charge.time) +=
        static_cast<double>(glimpse.blocked);
    if (row == nullptr) return;
    if (row->start == row->end) debt.charge.time += std::exchange(debt.while_running, 0);
    add_({row->row, true, group, debt.charge.time});
    debt.charge = {row->row, true, group};
}

void Glimpses::finish() const {
    for (auto [key, debt] : debts_) {
        debt.charge.time += debt.while_running;
        add_(debt.charge);
    }
}

}  // namespace sonde::profile
