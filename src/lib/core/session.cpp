#include "lib/core/session.hpp"

#include "lib/core/heap.hpp"
#include "lib/core/host/dump_signal.hpp"
#include "lib/core/host/own_thread.hpp"
#include "lib/core/output/condenser.hpp"
#include "os/clock.hpp"
#include "os/files/own_files.hpp"

namespace sonde::lib {
namespace {

Error out_of_memory() { return {"no memory", SONDE_ERROR_MEMORY}; }

}  // namespace

Result<> Session::start() {
    library_time_at_start_ = library_cpu_time();
    bool may_be_brief = !owes_file_ && !output_files_.handover;
    Handover earlier = std::exchange(output_files_.handover, std::nullopt).value_or(Handover{});
    engines::Request request = request_for(settings_, in_process::own_pid(), may_be_brief);
    auto chosen = with_status(SONDE_ERROR_SYSTEM, choose_engine(settings_, request));
    if (!chosen && earlier.journal.empty()) return chosen.error();
    SONDE_ASSIGN(journal_, with_status(SONDE_ERROR_OUTPUT, output_files_.open_journal()));
    SONDE_ASSIGN(journal::UsageEvent used,
                 with_status(SONDE_ERROR_OUTPUT, earlier.replay(*journal_)));
    counts_ = earlier.counts;
    sampling_.emplace(settings_, std::move(request),
                      chosen ? std::move(*chosen) : engines::Choice{},
                      static_cast<journal::EventSink&>(*this));
    sampling_->begin_with_usage(used);
    if (!chosen) {
        sample_heap(nullptr);
        note("sampling stopped: " + chosen.error().message);
    } else if (settings_.heap_interval != 0) {
        heap_.emplace(heap_accounts(settings_), sampling_->tracker(), sampling_->process());
        begin_heap_period();
    }
    Result<> started = is_paused_ ? Result<>() : sampling_->run();
    if (started) begin_journal();
    if (!started && !settings_.output.empty()) remove_own_file(journal_->file());
    if (Nanoseconds now = monotonic_now(); settings_.rotation != 0)
        next_rotation_ =
            next_multiple(settings_.rotation_origin != 0 ? settings_.rotation_origin : now,
                          settings_.rotation, now);
    return started;
}

void Session::write(const journal::Event& event) {
    using journal::LossCause;
    if (const auto* sample = std::get_if<journal::SampleEvent>(&event)) {
        counts_.samples++;
        counts_.sampled_ns += static_cast<uint64_t>(sample->weight);
    } else if (std::holds_alternative<journal::MarkerEvent>(event)) {
        counts_.markers++;
    } else if (const auto* loss = std::get_if<journal::LossEvent>(&event)) {
        if (loss->cause == LossCause::kMarkers) counts_.lost_markers += loss->count;
        if (loss->cause == LossCause::kAllocations) counts_.lost_heap_samples += loss->count;
        if (loss->cause == LossCause::kRingFull || loss->cause == LossCause::kBacklog)
            counts_.lost_samples += loss->count;
    }
    if (!journal_) return;
    journal_->write(event);
    // The command names addresses itself.
    if (!settings_.serves_command) interim_names_.notice(event);
}

Nanoseconds Session::tick() {
    if (heap_) heap_->poll();
    Nanoseconds next = sampling_->poll();
    Nanoseconds now = monotonic_now();
    // A period grows longer, and none is lost, while the last one is still being written.
    if (!writer_.is_busy() && journal_) {
        if (interim_names_.write_answers(*journal_)) flush();
        if (take_dump_request() || now >= next_rotation_) {
            rotate();
        } else if (journal_->room() < least_room_) {
            make_room();
        } else if (journal_->is_in_refuge() && journal_->is_behind()) {
            // Memory has more room than a full disk.
            auto refuge = std::exchange(output_files_.refuge, std::nullopt);
            std::ignore = move_journal();
            output_files_.refuge = std::move(refuge);
        }
    }
    if (now >= next_flush_) {
        // The command waits for one more flush when it stops early.
        Nanoseconds every = settings_.serves_command ? engines::kPollEvery : engines::kFlushEvery;
        next_flush_ = (now / every + 1) * every;
        drain();
        if (sampling_->keep_to_budget()) next = now;
        journal::UsageEvent usage = sampling_->usage();
        bool is_idle = usage.cpu - flushed_cpu_time_ < kMillisecond;
        if (journal_ && (!is_idle || journal_->has_pending() || interim_names_.wants_job())) {
            flushed_cpu_time_ = usage.cpu;
            write(usage);
            // Go programs, which are the usual cause, exit without a last period.
            if (std::string unseen = settings_.serves_command ? unseen_memory() : "";
                !unseen.empty()) {
                note(unseen);
                has_told_of_unseen_memory_ = true;
            }
            name_new_addresses();
            flush();
        }
        if (journal_ && settings_.serves_command) {
            auto status = journal_->file().status();
            is_abandoned_ = status && status->deleted;
        }
        if (is_idle && has_host_exited()) is_abandoned_ = true;
        follow_host_rights();
    }
    return std::min({next, next_flush_, next_rotation_ > now ? next_rotation_ : next_flush_});
}

void Session::name_new_addresses() {
    if (writer_.is_busy()) return;
    interim_names_.write_answers(*journal_);
    if (!interim_names_.wants_job()) return;
    // Reading large tables would hold up the samples, but is no reason for a thread that stays.
    if (settings_.has_series()) writer_.start();
    writer_.run(interim_names_.make_job(names_, sampling_->tracker().modules().held_files()));
    if (!writer_.is_busy()) interim_names_.write_answers(*journal_);
}

void Session::make_room() {
    // Whatever happens, the next attempt comes when half of the rest is used.
    least_room_ = journal_->room() / 2;
    if (settings_.output.empty()) {
        std::ignore = condense_journal();
        return;
    }
    note(format("this file ends early, as its journal has nearly reached the limit of {}",
                size_text(journal_->limit())));
    output_files_.begin_series();
    rotate();
}

Result<> Session::condense_journal() {
    drain();
    flush();
    SONDE_ASSIGN(std::shared_ptr<Journal> condensed, output_files_.open_journal());
    Condenser condenser(*condensed);
    SONDE_TRY(journal_->read(journal_->content(), condenser));
    condenser.flush();
    condensed->write(journal::NoteEvent{Condenser::kWarning});
    if (!condensed->flush() || condensed->room() < journal_->limit() / 4)
        return fail("little is gained");
    go_on_in(std::move(condensed));
    return {};
}

Result<> Session::keep_journal(const std::string& pattern) {
    if (!settings_.output.empty() || !journal_) return {};
    if (pattern == (output_files_.refuge ? output_files_.refuge->pattern() : "")) return {};
    output_files_.refuge.reset();
    if (!pattern.empty()) output_files_.refuge.emplace(pattern);
    SONDE_TRY(with_status(SONDE_ERROR_OUTPUT, move_journal()));
    if (pattern.empty() || journal_->is_in_refuge()) return {};
    return Error{format("cannot write {}", pattern), SONDE_ERROR_OUTPUT};
}

Result<> Session::move_journal() {
    drain();
    flush();
    SONDE_ASSIGN(std::shared_ptr<Journal> moved, output_files_.open_journal());
    SONDE_TRY(journal_->read(journal_->content(), *moved));
    go_on_in(std::move(moved));
    return {};
}

void Session::go_on_in(std::shared_ptr<Journal> copy) {
    for (const journal::Event& loss : journal_->untold_losses()) copy->write(loss);
    count_dropped();
    journal_ = std::move(copy);
    begin_journal();
}

void Session::begin_journal() {
    flush();
    // A heap's live blocks begin every journal, so they must not count as growth.
    least_room_ = journal_->room() / 8;
    output_files_.vouch_for(*journal_);
}

void Session::count_dropped() {
    counts_.lost_samples += journal_->dropped_samples();
    counts_.lost_markers += journal_->dropped_markers();
}

void Session::flush() {
    if (journal_->flush()) return;
    sampling_->begin_segment();
    // A free that was not written would pass for a leak.
    if (heap_) heap_->restate();
}

void Session::drain() {
    if (heap_) heap_->settle();
    sampling_->drain();
}

void Session::begin_period() {
    flushed_cpu_time_ = 0;
    interim_names_.clear();
    sampling_->begin_period();
    if (heap_) begin_heap_period();
    begin_journal();
}

void Session::begin_heap_period() {
    // Unless it rotates, the command makes one profile of all periods.
    if (!settings_.serves_command || settings_.rotation != 0)
        heap_accounts(settings_).ledger.reset_peak();
    heap_->restate();
    if (!settings_.warning.empty())
        note(format("{}: {}", sampling_->process().event.name, settings_.warning));
}

Result<> Session::set_paused(bool paused) {
    if (journal_ && !paused) SONDE_TRY(sampling_->run());
    is_paused_ = paused;
    if (!journal_ || !paused) return {};
    sampling_->halt();
    drain();
    write(sampling_->usage());
    flush();
    return {};
}

sonde_stats Session::stats() {
    drain();
    sonde_stats stats = counts_;
    if (heap_) {
        const heap::Ledger& ledger = heap_accounts(settings_).ledger;
        stats.heap_samples = ledger.sample_count();
        stats.heap_live_bytes = static_cast<uint64_t>(ledger.live_bytes());
    }
    // Without an engine, the counts still name the last one.
    if (const engines::Choice& choice = sampling_->choice(); choice.engine) {
        stats.engine = number_of(*choice.kind);
        stats.engine_reason = reason_for(choice);
    }
    stats.paused = is_paused_ ? 1 : 0;
    stats.rate = settings_.samples_cpu ? rate_of(sampling_->interval()) : 0;
    stats.cut_stacks += sampling_->tracker().cut_count();
    stats.lost_samples += journal_ ? journal_->dropped_samples() : 0;
    stats.lost_markers += journal_ ? journal_->dropped_markers() : 0;
    stats.library_cpu_ns += static_cast<uint64_t>(
        std::max<Nanoseconds>(library_cpu_time() - library_time_at_start_, 0));
    stats.files_written += files_written_;
    stats.files_failed += files_failed_;
    return stats;
}

std::string Session::unseen_memory() {
    std::string text = heap_ && settings_.warning.empty() && !has_told_of_unseen_memory_
                           ? unseen_memory_warning(settings_)
                           : "";
    return text.empty() ? text : format("{} {}", sampling_->process().event.name, text);
}

Period Session::present_period() {
    drain();
    flush();
    Period period{journal_, journal_->content(), journal_->untold_losses(),
                  sampling_->tracker().modules().held_files(), &names_};
    if (std::string unseen = unseen_memory(); !unseen.empty())
        period.tail.emplace_back(journal::NoteEvent{unseen});
    journal::UsageEvent usage = sampling_->usage();
    period.tail.insert(period.tail.end(), {usage, journal::EndEvent{usage.time}});
    return period;
}

Result<Period> Session::turn_period() {
    SONDE_ASSIGN(std::shared_ptr<Journal> next,
                 with_status(SONDE_ERROR_OUTPUT, output_files_.open_journal()));
    Period ended = present_period();
    count_dropped();
    journal_ = std::move(next);
    owes_file_ = false;
    begin_period();
    return ended;
}

void Session::rotate() {
    if (Nanoseconds now = monotonic_now(); now >= next_rotation_)
        next_rotation_ = next_multiple(next_rotation_, settings_.rotation, now);
    auto ended = turn_period();
    writer_.start();
    if (ended)
        return writer_.run(
            [this, period = *std::move(ended)] { store(period, Durability::kSynced); });
    files_failed_++;
    note("this period is longer than asked for: " + ended.error().message);
}

Result<> Session::begin_dump(std::shared_ptr<Dump> dump, bool resets) {
    if (!journal_) return Error{"the process is exiting, or has no journal", SONDE_ERROR_STATE};
    SONDE_ASSIGN(Period period, resets ? turn_period() : present_period());
    writer_.start();
    writer_.run([this, period = std::move(period), dump = std::move(dump), resets] {
        try {
            dump->status =
                with_status(SONDE_ERROR_OUTPUT, period.write(dump->encoding, dump->output));
        } catch (const std::exception&) {
            dump->status = out_of_memory();
        }
        if (resets) store(period, Durability::kSynced);
        dump->done.ring();
    });
    return {};
}

void Session::store(const Period& period, Durability durability) noexcept {
    names_.forget_unused();
    if (settings_.output.empty()) return;
    Result<> stored;
    try {
        stored =
            with_status(SONDE_ERROR_OUTPUT, settings_.serves_command
                                                ? period.close_journal()
                                                : period.store(settings_.encoding, durability));
        output_files_.keep(stored ? period.journal->output() : period.journal->file().path());
    } catch (const std::exception&) {
        stored = out_of_memory();
    }
    (stored ? files_written_ : files_failed_)++;
    if (stored_) stored_ = std::move(stored);
}

Result<> Session::close(Passing passing, Durability durability) {
    sampling_->halt();
    // In case the host gives up waiting for the writer.
    if (journal_ && writer_.is_busy()) flush();
    writer_.wait();
    if (!journal_) return stored_;
    Period period = present_period();
    count_dropped();
    journal_.reset();
    if (period.journal->has_content() || settings_.serves_command ||
        (owes_file_ && passing == Passing::kNo)) {
        store(period, durability);
        owes_file_ = false;
    } else if (!settings_.output.empty()) {
        remove_own_file(period.journal->file());
    }
    return stored_;
}

Result<> Session::hand_over() {
    sampling_->halt();
    writer_.wait();
    MemoryOutput kept;
    Result<> written =
        journal_ && settings_.output.empty() ? present_period().write({}, kept) : Result<>();
    Result<> closed = close(Passing::kYes, Durability::kSynced);
    output_files_.handover = Handover{stats(), written ? std::move(kept.bytes) : Buffer()};
    return closed;
}

void Session::reopen() {
    if (journal_) return;
    auto next = output_files_.open_journal();
    if (!next) return;
    journal_ = *std::move(next);
    begin_period();
    if (!is_paused_) std::ignore = sampling_->run();
}

}  // namespace sonde::lib
