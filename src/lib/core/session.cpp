#include "lib/core/session.hpp"

#include "lib/core/heap.hpp"
#include "lib/core/host/dump_signal.hpp"
#include "lib/core/host/own_thread.hpp"
#include "os/clock.hpp"
#include "session/condenser.hpp"

namespace sonde::lib {
namespace {

using session::Condenser;
using session::Journal;
using session::Period;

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
    if (!started) output_files_.discard(*journal_);
    schedule_.plan();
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
        if (take_dump_request() || schedule_.is_due()) {
            rotate();
        } else if (journal_->space_left() < least_space_) {
            make_space();
        } else if (output_files_.is_in_refuge(*journal_) && journal_->backlog_size() != 0) {
            // The recovery file's disk is full, and a journal in memory may grow larger than a
            // backlog.
            std::ignore = move_journal(output_files_.open_journal_in_memory());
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
        if (journal_ && (!is_idle || journal_->needs_flush() || interim_names_.wants_job())) {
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
    // A rotation that is overdue waits for the writer, which wakes the worker when it is done.
    Nanoseconds boundary = schedule_.boundary();
    return std::min({next, next_flush_, boundary > now ? boundary : next_flush_});
}

void Session::name_new_addresses() {
    if (writer_.is_busy()) return;
    interim_names_.write_answers(*journal_);
    if (!interim_names_.wants_job()) return;
    // Reading large symbol tables would delay sampling, but that alone does not justify a permanent
    // thread.
    if (settings_.has_series()) writer_.start();
    writer_.run(interim_names_.make_job(names_, sampling_->tracker().modules().held_files()));
    if (!writer_.is_busy()) interim_names_.write_answers(*journal_);
}

void Session::make_space() {
    // Whatever happens, the next attempt comes when half of the rest is used.
    least_space_ = journal_->space_left() / 2;
    if (settings_.output.empty()) {
        std::ignore = condense_journal();
        return;
    }
    note(format("this file ends early, as its journal has nearly reached the limit of {}",
                size_text(journal_->size_limit())));
    output_files_.begin_series();
    rotate();
}

Result<> Session::condense_journal() {
    drain();
    flush();
    SONDE_ASSIGN(std::shared_ptr<Journal> condensed, output_files_.open_journal());
    Condenser condenser(*condensed);
    SONDE_TRY(journal_->replay(condenser));
    condenser.flush();
    condensed->write(journal::NoteEvent{Condenser::kWarning});
    SONDE_TRY(condensed->flush());
    if (condensed->is_dropping() || condensed->space_left() < journal_->size_limit() / 4)
        return fail("little is gained");
    go_on_in(std::move(condensed));
    return {};
}

Result<> Session::keep_journal(const std::string& pattern) {
    if (!settings_.output.empty() || !journal_) return {};
    if (pattern == output_files_.refuge_pattern()) return {};
    output_files_.set_refuge(pattern);
    SONDE_TRY(with_status(SONDE_ERROR_OUTPUT, move_journal(output_files_.open_journal())));
    if (pattern.empty() || output_files_.is_in_refuge(*journal_)) return {};
    return Error{format("cannot write {}", pattern), SONDE_ERROR_OUTPUT};
}

Result<> Session::move_journal(Result<std::shared_ptr<Journal>> empty) {
    if (!empty) return empty.error();
    drain();
    flush();
    SONDE_TRY(journal_->replay(**empty));
    go_on_in(*std::move(empty));
    return {};
}

void Session::go_on_in(std::shared_ptr<Journal> copy) {
    count_dropped();
    journal_ = std::move(copy);
    begin_journal();
}

void Session::begin_journal() {
    flush();
    // A heap's live blocks begin every journal, so they must not count as growth.
    least_space_ = journal_->space_left() / 8;
    output_files_.add_receipt(*journal_);
}

void Session::count_dropped() {
    counts_.lost_samples += journal_->dropped().samples;
    counts_.lost_markers += journal_->dropped().markers;
}

void Session::flush() {
    std::ignore = journal_->flush();
    if (!journal_->is_dropping()) return;
    sampling_->begin_segment();
    // A free that was not written would pass for a leak.
    if (heap_) heap_->redeclare();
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
    heap_->redeclare();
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
    stats.lost_samples += journal_ ? journal_->dropped().samples : 0;
    stats.lost_markers += journal_ ? journal_->dropped().markers : 0;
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

std::vector<journal::Event> Session::flush_period() {
    drain();
    flush();
    std::vector<journal::Event> tail;
    if (std::string unseen = unseen_memory(); !unseen.empty())
        tail.emplace_back(journal::NoteEvent{unseen});
    journal::UsageEvent usage = sampling_->usage();
    tail.insert(tail.end(), {usage, journal::EndEvent{usage.time}});
    return tail;
}

Period Session::snapshot(std::span<const journal::Event> tail) {
    // A profile takes more memory than its journal, and that memory is the host's.
    constexpr uint64_t kLargestReadWhole = 32 * kMiB;
    // The held files can be read even if they have been deleted or are out of reach by then.
    auto symbolizer = [&names = names_, files = sampling_->tracker().modules().held_files()](
                          profile::RawProfile& raw_profile, Feedback& /*feedback*/) {
        names.look_up(raw_profile, files, Names::Effort::kFull);
        for (auto& use : raw_profile.uses) use.use_interim_names();
    };
    return {journal_, journal_->snapshot(tail), std::move(symbolizer), kLargestReadWhole};
}

Period Session::end_period() {
    journal_->append_tail(flush_period());
    Period ended = snapshot({});
    count_dropped();
    journal_.reset();
    return ended;
}

Result<Period> Session::turn_period() {
    SONDE_ASSIGN(std::shared_ptr<Journal> next,
                 with_status(SONDE_ERROR_OUTPUT, output_files_.open_journal()));
    Period ended = end_period();
    journal_ = std::move(next);
    owes_file_ = false;
    begin_period();
    return ended;
}

void Session::rotate() {
    schedule_.plan();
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
    SONDE_ASSIGN(Period period, resets ? turn_period() : snapshot(flush_period()));
    writer_.start();
    writer_.run([this, period = std::move(period), dump = std::move(dump), resets] {
        try {
            dump->status = with_status(SONDE_ERROR_OUTPUT,
                                       session::write_period(period, dump->encoding, dump->output));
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
        stored = with_status(SONDE_ERROR_OUTPUT, output_files_.save(period, durability));
    } catch (const std::exception&) {
        stored = out_of_memory();
    }
    (stored ? files_written_ : files_failed_)++;
    if (stored_) stored_ = std::move(stored);
}

Result<> Session::close(Boundary boundary, Durability durability) {
    sampling_->halt();
    // In case the host gives up waiting for the writer.
    if (journal_ && writer_.is_busy()) flush();
    writer_.wait();
    if (!journal_) return stored_;
    // Less than this is hardly more than a fork and an exec take.
    constexpr Nanoseconds kWorthAFile = 2 * kMillisecond;
    bool has_worked = settings_.samples_cpu && sampling_->usage().cpu >= kWorthAFile;
    Period period = end_period();
    if (period.journal->has_content() || has_worked || settings_.serves_command ||
        (owes_file_ && boundary == Boundary::kRegular)) {
        store(period, durability);
        owes_file_ = false;
    } else {
        output_files_.discard(*period.journal);
    }
    return stored_;
}

Result<> Session::hand_over() {
    sampling_->halt();
    writer_.wait();
    MemoryOutput kept;
    Result<> written = journal_ && settings_.output.empty()
                           ? session::write_period(snapshot(flush_period()), {}, kept)
                           : Result<>();
    Result<> closed = close(Boundary::kIncidental, Durability::kSynced);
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
