#include "app/top/top.hpp"

#include "app/launch/signals/job_control.hpp"
#include "app/record/recording.hpp"
#include "app/top/feed.hpp"

namespace sonde::top {
namespace {

/// Keeps the last figures on the screen until the user has seen enough.
void await_reader(Feed& feed, ViewProcess& view, launch::Signals& signals, const std::string& why) {
    for (bool has_told = false; !feed.has_enough(); view.check()) {
        bool is_delivering = feed.deliver();
        if (!is_delivering && !std::exchange(has_told, true)) view.send(Message::kEnd, why);
        signals.wait(is_delivering ? 10 * kMillisecond : 50 * kMillisecond);
        while (auto request = signals.next()) {
            feed.on_signal(*request);
            if (launch::is_stop_signal(request->signal)) launch::stop_with(request->signal);
        }
    }
}

}  // namespace

Result<int> run(record::Options options, Nanoseconds window, Feedback& feedback) {
    options.rotation = Pace::kUsualPeriod;
    SONDE_ASSIGN(std::unique_ptr<ViewProcess> view, ViewProcess::start(options, window, feedback));
    Feed feed(options, *view);
    SONDE_TRY(feed.start());
    auto conclude = [&](record::Subject& subject, launch::Signals& signals) {
        if (feed.has_enough()) {
            feed.abandon();
            return subject.conclude();
        }
        int status = subject.conclude();
        await_reader(feed, *view, signals,
                     options.command.empty() ? "Ended" : format("Ended with status {}", status));
        return status;
    };
    return record::record_into(feed, options, *view, conclude);
}

}  // namespace sonde::top
