#pragma once

#include "base/feedback.hpp"
#include "base/stream.hpp"

namespace sonde {

/// Reports how far the reading of a file of samples has come.
class ProgressInput final : public Input {
public:
    ProgressInput(Input& input, uint64_t size, Feedback& feedback)
        : input_(input), size_(size), feedback_(feedback) {}

    Result<size_t> read(std::span<uint8_t> into) override {
        feedback_.progress("reading samples", done_, size_);
        done_ += into.size();
        return input_.read(into);
    }

private:
    Input& input_;
    uint64_t size_;
    uint64_t done_ = 0;
    Feedback& feedback_;
};

}  // namespace sonde
