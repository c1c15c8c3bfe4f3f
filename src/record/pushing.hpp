#pragma once

#include "base/feedback.hpp"
#include "push/spool.hpp"
#include "record/background.hpp"

namespace sonde::record {

/// Sends a recording's profiles in the background. Its arguments must outlive it.
class Pushing {
public:
    /// It begins with what earlier recordings have left in the spool.
    static Result<std::unique_ptr<Pushing>> start(const push::Options& options, Feedback& feedback);
    Pushing(const push::Options& options, push::Spool spool, Feedback& feedback)
        : options_(options), spool_(std::move(spool)), feedback_(feedback) {}

    /// Only writes to the disk. Background work may call it too.
    Result<> add(const profile::Profile& profile) const;
    /// Starts the sender again if it has died.
    void attend();
    /// Gives the sender a few seconds for what is left.
    void finish() { sender_.reset(); }

    const push::Spool& spool() const { return spool_; }

private:
    Result<> start_sender();
    void give_up_privileges() const;

    const push::Options& options_;
    push::Spool spool_;
    Feedback& feedback_;
    std::optional<Background> sender_;
};

}  // namespace sonde::record
