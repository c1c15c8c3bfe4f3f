#pragma once

#include "in_process/state/process.hpp"

namespace sonde::engines {

/// Keeps one of every `run` consecutive samples. The choice is random, to avoid aliasing with
/// periodic behaviour in the program.
class Thinning {
public:
    explicit Thinning(uint64_t run = 1) : run_(run) {}

    uint64_t run() const { return run_; }
    bool keeps_next() {
        if (run_ == 1) return true;
        if (seen_ % run_ == 0) kept_ = in_process::random_number() % run_;
        return seen_++ % run_ == kept_;
    }

private:
    uint64_t run_;
    uint64_t seen_ = 0;
    uint64_t kept_ = 0;
};

}  // namespace sonde::engines
