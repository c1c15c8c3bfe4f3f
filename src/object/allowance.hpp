#pragma once

#include "base/units.hpp"

namespace sonde::object {

/// One binary's share of the memory that a recorder may fill with tables. Any user can run any
/// number of binaries, whose headers can claim any size. So all shares together have a limit, and
/// each gets at most a quarter of what the others leave, so that small binaries still fit.
class Allowance {
public:
    static constexpr uint64_t kTotal = kGiB;

    Allowance() = default;
    Allowance(const Allowance&) = delete;
    Allowance& operator=(const Allowance&) = delete;
    ~Allowance();

    /// False if that many more bytes would exceed this share.
    bool take(uint64_t size);
    void refuse() { has_refused_ = true; }
    bool has_refused() const { return has_refused_; }

private:
    uint64_t taken_ = 0;
    bool has_refused_ = false;
};

}  // namespace sonde::object
