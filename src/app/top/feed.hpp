#pragma once

#include <deque>

#include "app/record/output/background.hpp"
#include "app/record/periodic.hpp"
#include "app/top/pace.hpp"
#include "app/top/view_process.hpp"
#include "journal/lasting_code.hpp"
#include "session/finishing.hpp"
#include "session/period_usage.hpp"

namespace sonde::top {

/// Takes the recording in periods, has each named in the background, and hands it to the view. A
/// period lasts until the view has taken the one before, so none is dropped and none pile up.
class Feed final : public record::Periodic {
public:
    /// The arguments must outlive it.
    Feed(const record::Options& options, ViewProcess& view) : options_(options), view_(view) {}
    Result<> start() { return create_journal(); }

    void write(const journal::Event& event) override { code_.write(event); }
    Nanoseconds poll(record::Subject& subject, record::Sampling& sampling,
                     side_files::Watcher& watcher, Nanoseconds now) override;
    bool has_enough() const override { return view_.is_closed(); }
    void on_signal(launch::Signals::Request request) override;
    Result<> flush(journal::UsageEvent so_far) override;

    /// Moves the periods that have ended a step towards the view. False once it has all of them.
    bool deliver();
    /// Gives up those periods.
    void abandon();

private:
    struct Present final : journal::EventSink {
        void write(const journal::Event& event) override;

        /// Null if it could not be created.
        std::shared_ptr<session::Journal> journal;
        session::PeriodUsage usage;
    };

    void end_period(record::Sampling& sampling, journal::UsageEvent total) override;
    void begin_period(record::Sampling& sampling, Nanoseconds start) override;
    Result<> create_journal();
    /// If naming has failed, the period goes without names, so that the totals stay true.
    void hand_over(const Result<std::string>& naming);

    const record::Options& options_;
    ViewProcess& view_;
    Present present_;
    journal::LastingCode code_{present_};
    Result<> status_;
    /// Nothing until the recording has begun.
    std::optional<Pace> pace_;
    Nanoseconds next_look_ = 0;
    /// The first of them is being named, if any is.
    std::deque<session::Period> ended_;
    std::optional<record::Background> naming_;
};

}  // namespace sonde::top
