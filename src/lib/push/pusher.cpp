#include "lib/push/pusher.hpp"

#include <cerrno>

#include "export/split.hpp"
#include "formats/pprof/pprof.hpp"
#include "lib/push/sandbox.hpp"
#include "os/clock.hpp"
#include "os/process/container.hpp"

namespace sonde::push_library {
namespace {

constexpr double kUsualPeriod = 15;
/// A server takes no profile that began over an hour ago.
constexpr double kLongestPeriod = 3000;

std::string text_or_empty(const char* text) { return text != nullptr ? text : ""; }

Result<exporter::Options> options_of(const sonde_push_options& given) {
    if (given.period_seconds != 0 &&
        !(given.period_seconds >= 0.1 && given.period_seconds <= kLongestPeriod))
        return fail("the period is from 0.1 to {} seconds, not {}", kLongestPeriod,
                    given.period_seconds);
    exporter::Options options{.url = text_or_empty(given.url),
                              .tenant = text_or_empty(given.tenant),
                              .credentials_file = text_or_empty(given.credentials_file),
                              .spool = text_or_empty(given.spool)};
    if (given.spool_bytes != 0) options.spool_size = given.spool_bytes;
    if (given.service != nullptr)
        SONDE_TRY(
            exporter::add_label(options, format("{}={}", exporter::kServiceLabel, given.service)));
    for (std::string_view rest = given.labels != nullptr ? given.labels : ""; !rest.empty();) {
        if (std::string_view label = trimmed(take_until(rest, ',')); !label.empty())
            SONDE_TRY(exporter::add_label(options, label));
    }
    if (std::string id = os::own_container(); !id.empty())
        options.labels.try_emplace(std::string(os::kContainerLabel), id);
    SONDE_TRY(exporter::settle(options));
    return options;
}

}  // namespace

Pusher::Pusher(const sonde_push_options& given, exporter::Options options, exporter::Spool spool)
    : given_(given),
      options_(std::move(options)),
      spool_(std::move(spool)),
      leftovers_(spool_, options_.labels),
      origin_(monotonic_now()),
      log_(given) {}

Result<std::unique_ptr<Pusher>> Pusher::start(const sonde_push_options& given) {
    auto options = options_of(given);
    if (!options) return Error{options.error().message, SONDE_ERROR_ARGUMENT};
    auto spool = exporter::Spool::open(*options);
    if (!spool) return Error{spool.error().message, SONDE_ERROR_OUTPUT};
    auto pusher = std::make_unique<Pusher>(given, *std::move(options), *std::move(spool));
    SONDE_TRY(pusher->start_threads());
    pusher->protect_journal();
    return pusher;
}

Result<> Pusher::start_threads() {
    if (auto admitted = sandbox::admit_threads(); !admitted)
        return Error{admitted.error().message, SONDE_ERROR_SYSTEM};
    // Create the sender on this thread, since that loads libcurl and this thread may hold the
    // loader's lock. It opens no descriptor yet.
    auto sender = exporter::Sender::create(options_, spool_, log_);
    if (!sender) return Error{sender.error().message, SONDE_ERROR_SYSTEM};
    sender_.emplace(*std::move(sender));
    is_stopping_ = false;
    // With signals blocked, a SIGPIPE from a closed connection stays pending and is discarded with
    // its thread.
    without_signals([&] {
        log_.start();
        collector_ = std::thread([this] { run_collector(); });
    });
    return {};
}

void Pusher::run_collector() {
    auto period = static_cast<Nanoseconds>(
        (given_.period_seconds != 0 ? given_.period_seconds : kUsualPeriod) * kSecond);
    auto send = [this] { return sender_->send(INT64_MAX, [&] { return !is_stopping_; }); };
    sandbox::leave_hosts_descriptors();
    bool is_first = true;
    repeat([&] {
        if (!sending_thread_.joinable()) sending_thread_ = std::thread([&] { repeat(send); });
        // The first round only looks for leftovers.
        if (!std::exchange(is_first, false)) collect();
        spool_leftovers();
        return next_multiple(origin_, period, monotonic_now());
    });
    if (sending_thread_.joinable()) sending_thread_.join();
    try {
        if (deadline_) outcome_ = finish(*deadline_);
    } catch (const std::exception&) {
        outcome_ = Error{"no memory", SONDE_ERROR_MEMORY};
    }
    sender_.reset();
}

void Pusher::repeat(const std::function<Nanoseconds()>& work) {
    for (Nanoseconds next = monotonic_now(); sleep_until(next);) {
        try {
            next = work();
        } catch (const std::exception&) {
            next = monotonic_now() + kSecond;
        }
    }
}

bool Pusher::sleep_until(Nanoseconds time) {
    std::unique_lock held(lock_);
    return !wake_.wait_for(held, std::chrono::nanoseconds(time - monotonic_now()),
                           [&] { return is_stopping_.load(); });
}

Result<> Pusher::take_profile() {
    Buffer bytes;
    auto keep = [](void* context, const void* data, size_t size) {
        try {
            const auto* first = static_cast<const uint8_t*>(data);
            static_cast<Buffer*>(context)->assign(first, first + size);
            return 0;
        } catch (const std::exception&) {
            return 1;
        }
    };
    sonde_status status = given_.write_profile("pb", SONDE_WRITE_RESET, keep, &bytes);
    if (status == SONDE_ERROR_STATE) return fail("the profiler is not running");
    if (status != SONDE_OK) return fail("libsonde failed with the status {}", raw(status));
    MemoryInput input(bytes);
    SONDE_ASSIGN(profile::Profile profile, formats::read_pprof(input));
    SONDE_ASSIGN(std::vector<exporter::Part> parts, exporter::split(profile, options_));
    std::ranges::move(parts, std::back_inserter(held_));
    return {};
}

Result<> Pusher::spool_held(exporter::Spool::Adding how) {
    for (; !held_.empty(); held_.pop_front()) {
        auto added = spool_.add({&held_.front(), 1}, how);
        if (!added && added.error().code == ENOSPC) return added.error();
        if (!added) note("a part of a profile is lost: " + added.error().message);
    }
    return {};
}

void Pusher::tell_once(const Result<>& status) {
    std::string trouble = status ? "" : status.error().message;
    if (std::exchange(last_trouble_, trouble) != trouble && !status)
        note("no new profiles are pushed while " + trouble);
}

void Pusher::collect() {
    // While the spool has no space for the last period, the profiler keeps the present one, which
    // grows longer.
    Result<> status = spool_held({});
    if (status) status = take_profile();
    if (status) status = spool_held({});
    tell_once(status);
    protect_journal();
}

void Pusher::protect_journal() {
    if (given_.keep_journal == nullptr) return;
    auto pattern = leftovers_.prepare_pattern();
    // Each period, since the profiler may have been started again.
    if (pattern) given_.keep_journal(pattern->c_str());
}

void Pusher::spool_leftovers() {
    // The container in which a leftover journal was recorded is not known.
    exporter::Options options = options_;
    if (auto id = options.labels.find(std::string(os::kContainerLabel));
        id != options.labels.end() && id->second == os::own_container())
        options.labels.erase(id);
    leftovers_.hand_out([&](const profile::Profile& profile) -> Result<> {
        SONDE_ASSIGN(std::vector<exporter::Part> parts, exporter::split(profile, options));
        SONDE_TRY(spool_.add(parts, {}));
        return {};
    });
}

Result<> Pusher::finish(Nanoseconds deadline) {
    tell_once(take_profile());
    if (given_.keep_journal != nullptr) given_.keep_journal(nullptr);
    spool_leftovers();
    // Spool before sending, during which the process may be killed.
    Result<> spooled = spool_held({.is_last_chance = true});
    while (sender_->finish(deadline, [] { return true; })) {
        size_t count = held_.size();
        if (count == 0) return {};
        spooled = spool_held({.is_last_chance = true});
        if (held_.size() == count) break;
    }
    if (!spooled)
        note(format("the last profile is lost, in part or whole: {}", spooled.error().message));
    return Error{
        format("left in {}: {}", spool_.folder(), counted(spool_.waiting().size(), "part")),
        SONDE_ERROR_OUTPUT};
}

void Pusher::join() {
    {
        std::scoped_lock held(lock_);
        is_stopping_ = true;
    }
    wake_.notify_all();
    if (collector_.joinable()) collector_.join();
    log_.join();
}

Result<> Pusher::stop(Nanoseconds patience) {
    if (!has_threads()) SONDE_TRY(start_threads());
    deadline_ = monotonic_now() + patience;
    join();
    return outcome_;
}

}  // namespace sonde::push_library
