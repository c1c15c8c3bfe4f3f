#pragma once

#include "app/launch/helper.hpp"
#include "app/top/link.hpp"
#include "base/feedback.hpp"

namespace sonde::top {

/// The recorder's side of the view's process. While it lives, the standard streams that led to the
/// terminal lead to the stand-in.
class ViewProcess final : public Feedback {
public:
    /// Nothing shows until `open`. The arguments must outlive the result.
    static Result<std::unique_ptr<ViewProcess>> start(const record::Options& options,
                                                      Nanoseconds window, Feedback& feedback);
    ViewProcess(Shared shared, Handle standard_error, Feedback& feedback);
    ViewProcess(const ViewProcess&) = delete;
    ViewProcess& operator=(const ViewProcess&) = delete;
    /// Waits until the terminal is restored, and has got all output.
    ~ViewProcess() override;

    /// Call it once any command has started.
    void open();
    void close();
    /// Looks whether the user has closed the view, or its process has died.
    void check();
    /// As of the last `check`.
    bool is_closed() const { return is_closed_; }

    /// Shows it in the view, and on standard error once nothing covers that.
    void note(std::string_view message) override;
    /// Never waits. False if the view's process has gone, or is far behind.
    bool send(Message message, std::string_view text = {});
    File& tray() { return shared_.tray; }

private:
    Result<> launch(bool replaces_view);

    Shared shared_;
    Handle standard_error_;
    Feedback& feedback_;
    termios first_modes_;
    std::optional<launch::Helper> helper_;
    /// See `run_view`.
    File open_sign_;
    bool is_closed_ = false;
};

}  // namespace sonde::top
