#include "tracking/side_files/watcher.hpp"

#include <cerrno>

#include "base/arguments.hpp"
#include "base/checksum.hpp"
#include "os/clock.hpp"
#include "os/process/tasks.hpp"

namespace sonde::side_files {
namespace {

/// A perf map has no times, so this is how well the time of replaced code is known.
constexpr Nanoseconds kPollEvery = 10 * kMillisecond;
constexpr int kRestFactor = 50;
/// Between two rounds of the engine.
constexpr uint64_t kMostAtOnce = kMiB;

constexpr ptrdiff_t kTailSize = 4096;

std::string perf_map_name(const Home& home) { return format("perf-{}.map", home.inner_pid()); }

/// An engine may stop before it has told of the end.
bool has_ended(const journal::ProcessEvent& process) {
    if (process.end != 0) return true;
    auto status = os::process_status(process.pid);
    return !status || status->state == os::TaskStatus::State::kDead;
}

}  // namespace

void Watcher::write(const journal::Event& event) {
    if (const auto* process = std::get_if<journal::ProcessEvent>(&event)) return add(*process);
    sink_.write(event);
    const auto* thread = std::get_if<journal::ThreadEvent>(&event);
    auto owner = thread != nullptr ? processes_.find(thread->process) : processes_.end();
    if (owner == processes_.end()) return;
    Process& process = owner->second;
    auto is_its = [&](const Feed& feed) { return feed.tid == thread->tid; };
    if (thread->end == 0) {
        process.threads[thread->tid] = thread->id;
    } else if (thread->tid != process.event.pid && process.threads.size() > 1 &&
               std::ranges::none_of(process.feeds, is_its)) {
        process.threads.erase(thread->tid);
    }
}

void Watcher::add(const journal::ProcessEvent& event) {
    auto [entry, is_new] = processes_.try_emplace(event.id);
    Process& process = entry->second;
    process.event = event;
    if (is_new) ids_[event.pid] = event.id;
    if (is_new && options_.arguments != 0) {
        auto parent = processes_.find(event.forked_from);
        if (parent != processes_.end()) process.arguments = parent->second.arguments;
        if (!process.arguments) polled_.insert(event.id);
        read_arguments(process);
    }
    write_process(process);
    if (event.end == 0) return;
    read_files(process, true);
    if (ids_[event.pid] == event.id) ids_.erase(event.pid);
    polled_.erase(event.id);
    processes_.erase(entry);
}

void Watcher::write_process(const Process& process) {
    journal::ProcessEvent event = process.event;
    event.name += process.arguments.value_or("");
    sink_.write(event);
}

void Watcher::read_arguments(Process& process) {
    if (options_.arguments == 0 || process.arguments) return;
    // They are not in place yet when an exec is first reported, and another may have followed.
    std::vector<std::string> words = os::arguments_of(process.event.pid);
    auto status = os::process_status(process.event.pid);
    if (status && words.empty() && !status->is_kernel_thread) return;
    process.arguments = "";
    if (words.size() < 2 || !status || !process.event.name.starts_with(status->name)) return;
    process.arguments = shown_arguments(std::span(words).subspan(1), options_.arguments);
    write_process(process);
}

void Watcher::notice_mapping(const tracking::MappedFile& file, uint32_t tid) {
    auto id = ids_.find(file.pid);
    if (id == ids_.end()) return;
    Process& process = processes_.at(id->second);
    read_arguments(process);
    bool is_code = tracking::is_anonymous_code(file.path);
    if ((!is_code && !tracking::is_side_file(file.path)) ||
        process.noticed.contains(is_code ? "" : file.path))
        return;
    if (!is_code && process.noticed.size() >= kMaxFilesOfProcess)
        return warn(process, fail("it has over {} jitdumps and marker files", kMaxFilesOfProcess));
    process.noticed.insert(is_code ? "" : file.path);
    polled_.insert(process.event.id);
    if (!is_code) return open_side_file(process, file.path, tid);
    if (auto home = Home::open(file.pid, "/tmp")) process.temporary = *std::move(home);
}

void Watcher::open_side_file(Process& process, const std::string& path, uint32_t tid) {
    std::string name(base_name(path));
    auto home = Home::open(process.event.pid, folder_name(path));
    auto file = home ? home->open_file(name) : home.error();
    if (!file) return warn(process, file.error());
    if (options_.unlinks) home->remove(name, *file);
    // A marker file may be named marker-PID-TID.txt.
    std::string_view last = std::string_view(name).substr(name.rfind('-') + 1);
    auto named = static_cast<uint32_t>(parse_number(take_until(last, '.')).value_or(0));
    if (named != process.event.pid && process.threads.contains(named)) tid = named;
    add_feed(process, {tracking::is_jitdump(path) ? Feed::Kind::kJitdump : Feed::Kind::kMarkers,
                       *std::move(file), tid});
}

void Watcher::add_feed(Process& process, Feed feed) {
    if (options_.is_verbose)
        feedback_.note(format("reading {} of process {}", feed.file.path(), process.event.pid));
    feed.opened_at = monotonic_now();
    process.feeds.push_back(std::move(feed));
}

void Watcher::warn(const Process& process, const Error& error) {
    sink_.write(journal::NoteEvent{format("a file of {} ({}) is ignored: {}", process.event.name,
                                          process.event.pid, error.message)});
}

Nanoseconds Watcher::poll(Nanoseconds now) {
    if (now >= next_poll_) {
        std::erase_if(polled_, [&](uint32_t id) {
            Process& process = processes_.at(id);
            read_arguments(process);
            read_files(process, false);
            return !process.temporary && process.feeds.empty() &&
                   (options_.arguments == 0 || process.arguments);
        });
        constexpr Nanoseconds kLongestRest = 10 * kPollEvery;
        next_poll_ =
            now + std::clamp(kRestFactor * (monotonic_now() - now), kPollEvery, kLongestRest);
    }
    return polled_.empty() ? INT64_MAX : next_poll_;
}

void Watcher::poll_now() {
    next_poll_ = 0;
    poll(monotonic_now());
}

void Watcher::finish() {
    for (uint32_t id : polled_) read_files(processes_.at(id), true);
}

void Watcher::read_files(Process& process, bool to_the_end) {
    if (process.temporary) {
        auto file = process.temporary->open_file(perf_map_name(*process.temporary));
        if (file || file.error().code != ENOENT) {
            std::optional<Home> home = std::exchange(process.temporary, {});
            file ? add_feed(process, {.file = *std::move(file), .home = std::move(home)})
                 : warn(process, file.error());
        }
    }
    std::erase_if(process.feeds, [&](Feed& feed) {
        auto ignored_before = feed.ignored;
        Result<> status = read_on(process, feed, to_the_end);
        if (status && to_the_end) status = end_feed(process, feed);
        if (!status) warn(process, within("the rest of " + feed.file.path(), status.error()));
        bool is_final = to_the_end || !status;
        if (is_final || feed.ignored != ignored_before) tell_ignored(process, feed, is_final);
        return !status;
    });
}

Result<> Watcher::end_feed(Process& process, Feed& feed) {
    if (feed.kind == Feed::Kind::kPerfMap && feed.offset != 0 && feed.entries == 0) {
        warn(process, fail("{} has no whole line of the form START SIZE NAME", feed.file.path()));
        feed.ignored.clear();
        return {};
    }
    if (trimmed(as_text(feed.unparsed)).empty() || !has_ended(process.event)) return {};
    // Part of a function's name could pass for another function.
    if (feed.kind != Feed::Kind::kMarkers) {
        feed.ignored["cut short"]++;
        return {};
    }
    feed.unparsed.push_back('\n');
    return parse_pending(process, feed, monotonic_now());
}

void Watcher::tell_ignored(const Process& process, const Feed& feed, bool is_final) {
    // The count comes at the end, but a recording that rotates may never get there.
    if (!is_final && monotonic_now() - feed.opened_at < kSecond) return;
    std::string_view noun = feed.kind == Feed::Kind::kJitdump ? "record" : "line";
    for (auto [reason, count] : feed.ignored) {
        sink_.write(journal::NoteEvent{
            format("ignored {} of {}, a file of {} ({}): {}",
                   is_final ? counted(count, noun) : format("some {}s", noun), feed.file.path(),
                   process.event.name, process.event.pid, reason)});
    }
}

void Watcher::add_marker(const Process& process, Feed& feed, journal::MarkerEvent marker,
                         Nanoseconds now) {
    auto thread = process.threads.find(feed.tid);
    if (thread == process.threads.end()) thread = process.threads.begin();
    bool is_early = std::max(marker.start, marker.end) < process.event.start;
    if (thread != process.threads.end() && !is_early && marker.end <= now) {
        marker.thread = thread->second;
        return sink_.write(std::move(marker));
    }
    // Code that was compiled before the recording keeps its name, and only has no marker.
    if (feed.kind != Feed::Kind::kMarkers) return;
    feed.ignored[thread == process.threads.end()
                     ? "of no thread that was recorded"
                     : "outside the recording. Times are nanoseconds of CLOCK_MONOTONIC"]++;
}

Result<> Watcher::parse_pending(Process& process, Feed& feed, Nanoseconds now) {
    auto take_code = [&](journal::CodeEvent code) {
        feed.entries++;
        bool has_time = code.time > 0 && code.time <= now;
        code.process = process.event.id;
        code.earliest = has_time ? code.time : feed.previous_version_at.value_or(feed.read_at);
        feed.newest_entry_at = now;
        if (!has_time) code.time = now;
        if (options_.marks_code && code.moved_from == 0)
            add_marker(process, feed,
                       {.start = code.time, .name = "JitFunctionAdd", .text = code.name}, now);
        if (code.size != 0) sink_.write(std::move(code));
    };
    auto take_marker = [&](journal::MarkerEvent marker) {
        feed.entries++;
        add_marker(process, feed, std::move(marker), now);
    };
    auto ignore = [&](uint64_t count, std::string_view reason) {
        if (count != 0) feed.ignored[reason] += count;
    };
    for (size_t used = 1; used != 0;) {
        if (feed.kind == Feed::Kind::kJitdump) {
            SONDE_ASSIGN(used, feed.jitdump.parse(feed.unparsed, take_code));
            ignore(feed.jitdump.take_malformed(), "malformed");
        } else {
            // A line may end in CR or CRLF too. The empty lines that this makes count for nothing.
            std::ranges::replace(feed.unparsed, uint8_t{'\r'}, uint8_t{'\n'});
            std::string_view text = as_text(feed.unparsed);
            bool is_map = feed.kind == Feed::Kind::kPerfMap;
            uint64_t before = feed.entries;
            used = is_map ? parse_perf_map(text, take_code) : parse_markers(text, take_marker);
            ignore(count_entries(text.substr(0, used)) - (feed.entries - before),
                   is_map
                       ? kNotCodeLine
                       : "not of the form START END NAME, in whole nanoseconds with START first");
        }
        feed.unparsed.erase(feed.unparsed.begin(),
                            feed.unparsed.begin() + static_cast<ptrdiff_t>(used));
    }
    return {};
}

/// The JVM writes its whole map again each time that it is asked, and it is usually longer then.
bool Watcher::is_rewritten(const Feed& feed, const FileStatus& status) {
    if (status.size < feed.offset) return true;
    if (feed.kind != Feed::Kind::kPerfMap || feed.offset == 0) return false;
    constexpr uint64_t kLargestComparedWhole = 16 * kMiB;
    if (status.size == feed.offset && status.modified == feed.modified) return false;
    if (status.size > feed.offset || status.size > kLargestComparedWhole) {
        Buffer tail(feed.tail.size());
        return feed.file.read_at(FileOffset{feed.offset - tail.size()}, tail) && tail != feed.tail;
    }
    uint32_t sum = 0;
    for (uint64_t offset = 0; offset < feed.offset; offset += kMostAtOnce) {
        Buffer part(std::min(feed.offset - offset, kMostAtOnce));
        if (!feed.file.read_at(FileOffset{offset}, part)) return true;
        sum = checksum(part, sum);
    }
    return sum != feed.checksum;
}

void Watcher::start_again(const Process& process, Feed& feed, Nanoseconds now) {
    if (feed.kind == Feed::Kind::kPerfMap && feed.entries != 0) {
        // A code without a name ends all earlier ones. The new map lists those that are left.
        feed.previous_version_at = feed.newest_entry_at;
        sink_.write(
            journal::CodeEvent{process.event.id, feed.newest_entry_at, now, 1, UINT64_MAX - 1});
        feed.entries = 0;
    }
    feed.offset = 0;
    feed.checksum = 0;
    feed.tail.clear();
    feed.unparsed.clear();
    feed.jitdump = {};
}

Result<> Watcher::read_on(Process& process, Feed& feed, bool to_the_end) {
    Nanoseconds before = monotonic_now();
    SONDE_ASSIGN(FileStatus status, feed.file.status());
    Nanoseconds now = monotonic_now();
    if (status.deleted && feed.home && feed.offset == status.size) {
        if (auto successor = feed.home->open_file(perf_map_name(*feed.home))) {
            feed.file = *std::move(successor);
            SONDE_ASSIGN(status, feed.file.status());
            start_again(process, feed, now);
        }
    }
    if (is_rewritten(feed, status)) start_again(process, feed, now);
    // A write changes the time before the content, so a recent one is compared again.
    if (status.size != feed.offset || wall_now() - status.modified > kSecond)
        feed.modified = status.modified;
    for (bool is_first = true; feed.offset < status.size && (is_first || to_the_end);
         is_first = false) {
        if (feed.offset >= kMaxFileSize || feed.entries >= kMaxEntries)
            return fail("it has over {} or {} entries", size_text(kMaxFileSize),
                        with_commas(kMaxEntries));
        if (feed.unparsed.size() > kMaxRecord)
            return fail("it has a line of over {}", size_text(kMaxRecord));
        size_t held = feed.unparsed.size();
        feed.unparsed.resize(held + std::min(status.size - feed.offset, kMostAtOnce));
        auto buffer = std::span(feed.unparsed).subspan(held);
        if (!feed.file.read_at(FileOffset{feed.offset}, buffer)) {
            feed.unparsed.resize(held);  // It has shrunk, as the next poll will find.
            return {};
        }
        feed.offset += buffer.size();
        feed.checksum = checksum(buffer, feed.checksum);
        feed.tail.insert(feed.tail.end(), buffer.end() - std::min(std::ssize(buffer), kTailSize),
                         buffer.end());
        if (std::ssize(feed.tail) > kTailSize)
            feed.tail.erase(feed.tail.begin(), feed.tail.end() - kTailSize);
        SONDE_TRY(parse_pending(process, feed, now));
    }
    if (feed.offset == status.size) feed.read_at = before;
    return {};
}

}  // namespace sonde::side_files
