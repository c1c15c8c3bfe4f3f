#pragma once

#include <atomic>

#include "app/cli/terminal.hpp"
#include "base/feedback.hpp"
#include "formats/text/text.hpp"

namespace sonde::cli {

constexpr int kFailure = 1;
constexpr int kUsageError = 2;

/// Colour and a width if `stream` is a terminal that wants them.
void fit_to(Stream stream, formats::TextOptions& options);

/// Standard error: messages, and progress once work has taken a noticeable time.
class Console final : public Feedback, public Output {
public:
    /// Prints "sonde: MESSAGE", with control characters escaped.
    void note(std::string_view message) override;
    void progress(std::string_view task, uint64_t done, uint64_t total) override;
    Result<> write(Bytes bytes) override;
    /// Removes the line of progress, before something else uses the terminal.
    void clear();

    /// Prints a message, and returns `status`.
    int fail(std::string_view message, int status = kFailure);

private:
    Nanoseconds busy_since_ = 0;
    Nanoseconds last_shown_ = 0;
    std::string task_;
    /// `note` may be called from any thread.
    std::atomic<bool> line_open_ = false;
};

}  // namespace sonde::cli
