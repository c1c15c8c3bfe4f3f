#pragma once

#include "app/record/output/background.hpp"
#include "base/feedback.hpp"
#include "export/spool.hpp"

namespace sonde::record {

/// Sends a recording's profiles in the background. Its arguments must outlive it.
class Pushing {
public:
    /// The sender begins with what earlier recordings have left in the spool.
    static Result<std::unique_ptr<Pushing>> start(const exporter::Options& options,
                                                  Feedback& feedback);
    Pushing(const exporter::Options& options, exporter::Spool spool, Feedback& feedback)
        : options_(options), spool_(std::move(spool)), feedback_(feedback) {}

    /// Adds a profile to the spool, without using the network. Background work may call it too.
    Result<> add(const profile::Profile& profile) const;
    /// Starts the sender again if it has died.
    void poll();
    /// Gives the sender a few seconds for what is left.
    void finish() { sender_.reset(); }

    const exporter::Spool& spool() const { return spool_; }

private:
    Result<> start_sender();
    void give_up_privileges() const;

    const exporter::Options& options_;
    exporter::Spool spool_;
    Feedback& feedback_;
    std::optional<Background> sender_;
};

}  // namespace sonde::record
