#include "object/allowance.hpp"

#include <atomic>

namespace sonde::object {
namespace {

std::atomic<uint64_t> taken_by_all = 0;

}  // namespace

Allowance::~Allowance() { taken_by_all -= taken_; }

bool Allowance::take(uint64_t size) {
    uint64_t share = (kTotal - std::min(taken_by_all - taken_, kTotal)) / 4;
    if (size > share - std::min(taken_, share)) return false;
    taken_ += size;
    taken_by_all += size;
    return true;
}

}  // namespace sonde::object
