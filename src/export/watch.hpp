#pragma once

#include "base/feedback.hpp"
#include "export/split.hpp"
#include "export/spool.hpp"
#include "os/policy_clock.hpp"

namespace sonde::exporter {

/// Puts each profile that appears in a folder into a spool, once. It keeps a receipt for each in
/// the spool, so a restart neither repeats nor skips any. Its arguments must outlive it.
class Watch {
public:
    struct Source {
        std::string folder;
        /// Whether a path is that of a profile which nobody is writing any more.
        std::function<bool(const std::string& path)> wants;
        Load load;
        /// Whether to delete a file once the server has accepted all of it.
        bool deletes = false;
    };

    Watch(Source source, const Options& options, const Spool& spool, const Clock& clock,
          Feedback& feedback);

    /// Call it about once a second. A file is taken when it has not changed since the last call.
    /// It stops taking files at `deadline`.
    void poll(Nanoseconds deadline);

private:
    struct Found;

    /// Fails if the spool is full.
    Result<> take(const Found& file);
    /// Whether a server has accepted all of a file. Once it has, the receipt says so, and the names
    /// of the parts are added to `settled`.
    bool is_accepted(const std::string& receipt, std::vector<std::string>& settled) const;
    /// Removes the stored receipts that are not among `receipts`.
    void remove_other_receipts(std::span<const std::string> receipts) const;
    void tell_once(const Result<>& status);

    Source source_;
    const Options& options_;
    const Spool& spool_;
    const Clock& clock_;
    Feedback& feedback_;
    std::string receipts_;
    /// The receipts that the last call's files would have.
    std::vector<std::string> seen_;
    std::string last_trouble_;
    /// While the spool is full, files are not read again at each poll.
    Nanoseconds next_attempt_ = 0;
};

}  // namespace sonde::exporter
