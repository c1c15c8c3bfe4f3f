#pragma once

#include "export/sender.hpp"
#include "export/watch.hpp"

namespace sonde::exporter {

/// Takes files through a spool to a server. Its arguments must outlive it.
class Delivery {
public:
    /// Waits that long at most, and returns false once it is time to stop.
    using Wait = std::function<bool(Nanoseconds)>;

    Delivery(const Options& options, const Spool& spool, Sender& sender, Wait wait,
             const Clock& clock, Feedback& feedback)
        : options_(options),
          spool_(spool),
          sender_(sender),
          wait_(std::move(wait)),
          clock_(clock),
          feedback_(feedback) {}

    /// Returns whether the server has accepted them all. Once one file has not been sent within
    /// `patience`, the rest only go into the spool. Without paths, it sends what the spool holds.
    bool push_files(std::span<const std::string> paths, const Load& load, Nanoseconds patience);
    /// Pushes the files that appear in a folder until it is time to stop, and then gives the last
    /// ones a few seconds.
    void watch(Watch::Source source);

private:
    const Options& options_;
    const Spool& spool_;
    Sender& sender_;
    Wait wait_;
    const Clock& clock_;
    Feedback& feedback_;
    std::function<bool()> keeps_going_ = [this] { return wait_(0); };
};

}  // namespace sonde::exporter
