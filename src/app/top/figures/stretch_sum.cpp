#include "app/top/figures/stretch_sum.hpp"

namespace sonde::top {
namespace {

/// The index of the row with that key. `row` is added if there is none.
template <class Key, class Row>
Index place_of(HashMap<Key, Index>& known, const std::type_identity_t<Key>& key,
               std::vector<Row>& rows, const Row& row) {
    auto [entry, added] = known.try_emplace(key, next_index(rows));
    if (added) rows.push_back(row);
    return entry->second;
}

/// For a process or a thread that may have been renamed, or have ended, since `known` was added.
template <class Row>
void update(Row& known, const Row& later, Nanoseconds delay) {
    known.name = later.name;
    if (later.end) known.end = *later.end + delay;
}

}  // namespace

class StretchSum::Importer {
public:
    Importer(StretchSum& owner, const Stretch& stretch)
        : owner_(owner),
          to_(owner.sum_.profile),
          stretch_(stretch),
          from_(stretch.profile),
          delay_(to_.recording.duration),
          columns_(owner.add_metrics(from_.metrics)),
          frames_(from_.frames.size(), kNone),
          stacks_(from_.stacks.size(), kNone) {}

    void add_thread(Index index) {
        const profile::Thread& thread = from_.threads[index];
        uint64_t id = stretch_.thread_ids[index];
        if (thread.samples.time.empty() && !owner_.threads_.contains(id)) return;
        Index row = place_of(owner_.threads_, id, to_.threads,
                             {process(thread.process), thread.tid, {}, thread.start + delay_});
        owner_.sum_.thread_ids.resize(to_.threads.size(), id);
        profile::Thread& known = to_.threads[row];
        update(known, thread, delay_);
        add_samples(thread.samples, known.samples);
        for (const profile::Marker& marker : thread.markers) {
            known.markers.push_back({marker.start + delay_, marker.end, text(marker.name),
                                     text(marker.text), labels(marker.labels)});
            if (marker.end) *known.markers.back().end += delay_;
        }
        owner_.rows_ += thread.samples.time.size() + thread.markers.size();
    }

private:
    Index process(Index index) {
        const profile::Process& process = from_.processes[index];
        uint64_t id = stretch_.process_ids[index];
        Index row = place_of(
            owner_.processes_, id, to_.processes,
            {.pid = process.pid, .start = process.start + delay_, .main_tid = process.main_tid});
        owner_.sum_.process_ids.resize(to_.processes.size(), id);
        update(to_.processes[row], process, delay_);
        return row;
    }

    void add_samples(const profile::Samples& from, profile::Samples& to) {
        size_t first = to.time.size();
        size_t count = from.time.size();
        to.values.resize(to_.metrics.size());
        for (std::vector<int64_t>& column : to.values) column.resize(first + count);
        if (!from.counts.empty() || !to.counts.empty()) to.counts.resize(first + count, 1);
        for (size_t row = 0; row < count; row++) {
            to.time.push_back(from.time[row] + delay_);
            to.stack.push_back(stack(from.stack[row]));
            to.set_labels(first + row, labels(from.labels_at(row)));
            if (!from.counts.empty()) to.counts[first + row] = from.counts[row];
            for (size_t metric = 0; metric < columns_.size(); metric++)
                to.values[columns_[metric]][first + row] = from.values[metric][row];
        }
    }

    Index intern(StringTable& table, const std::string& value) {
        Index before = table.size();
        Index row = table.intern(value);
        if (row == before) owner_.text_size_ += value.size();
        return row;
    }
    Index text(Index index) { return index == 0 ? 0 : intern(to_.strings, from_.strings[index]); }
    Index labels(Index set) { return set == 0 ? 0 : intern(to_.label_sets, from_.label_sets[set]); }

    Index library(Index index) {
        if (index == kNone) return kNone;
        auto [entry, is_new] = libraries_.try_emplace(index);
        const profile::Library& library = from_.libraries[index];
        if (is_new)
            entry->second = place_of(owner_.libraries_,
                                     {raw(library.kind), library.path, library.identity.build_id},
                                     to_.libraries, library);
        return entry->second;
    }

    Index function(Index index) {
        auto [entry, is_new] = functions_.try_emplace(index);
        if (!is_new) return entry->second;
        const profile::Function& function = from_.functions[index];
        entry->second = to_.functions.intern(
            {text(function.name), library(function.library), text(function.file)});
        if (const profile::Cut* cut = from_.cut_of(index))
            to_.cuts.try_emplace(entry->second, *cut);
        return entry->second;
    }

    Index symbol(Index index) {
        if (index == kNone) return kNone;
        profile::NativeSymbol symbol = from_.symbols[index];
        symbol = {library(symbol.library), text(symbol.name), symbol.range};
        return place_of(owner_.symbols_, {symbol.library, symbol.name, raw(symbol.range.start)},
                        to_.symbols, symbol);
    }

    Index frame(Index index) {
        if (frames_[index] != kNone) return frames_[index];
        profile::Frame frame = from_.frames[index];
        frame.function = function(frame.function);
        frame.symbol = symbol(frame.symbol);
        frame.file = text(frame.file);
        if (frame.language != 0) frame.language = to_.add_language(from_.languages[frame.language]);
        FrameKey key{frame.function, frame.symbol,       raw(frame.address),  frame.file,
                     frame.line,     frame.inline_depth, raw(frame.category), frame.language};
        return frames_[index] = place_of(owner_.frames_, key, to_.frames, frame);
    }

    Index stack(Index leaf) {
        Index known = leaf;
        for (; known != kNone && stacks_[known] == kNone; known = from_.stacks[known].parent)
            missing_.push_back(known);
        Index place = known == kNone ? kNone : stacks_[known];
        for (; !missing_.empty(); missing_.pop_back()) {
            profile::Stack stack{place, frame(from_.stacks[missing_.back()].frame)};
            place = stacks_[missing_.back()] = place_of(owner_.stacks_, stack, to_.stacks, stack);
        }
        return place;
    }

    StretchSum& owner_;
    profile::Profile& to_;
    const Stretch& stretch_;
    const profile::Profile& from_;
    Nanoseconds delay_;
    // The places of the stretch's rows in the sum, as far as they have one yet.
    std::vector<Index> columns_;
    HashMap<Index, Index> libraries_;
    HashMap<Index, Index> functions_;
    std::vector<Index> frames_;
    std::vector<Index> stacks_;
    /// The part of a stack that has no place yet, leaf first.
    std::vector<Index> missing_;
};

void StretchSum::add(const Stretch& next) {
    bool is_first = sum_.profile.metrics.empty();
    Importer importer(*this, next);
    for (Index thread = 0; thread < next.profile.threads.size(); thread++)
        importer.add_thread(thread);
    if (is_first) {
        sum_.profile.recording = next.profile.recording;
    } else {
        add_recording(next.profile.recording);
    }
}

void StretchSum::add_recording(const profile::Recording& next) {
    constexpr size_t kMostWarnings = 100;
    profile::Recording& sum = sum_.profile.recording;
    sum.duration += next.duration;
    sum.cpu_time += next.cpu_time;
    sum.kernel_time += next.kernel_time;
    sum.samples_kernel = sum.samples_kernel && next.samples_kernel;
    // The title lists each engine that has taken over a process.
    if (next.engine.size() > sum.engine.size()) {
        sum.engine = next.engine;
        sum.method = next.method;
    }
    for (size_t cause = 0; cause < sum.losses.size(); cause++)
        sum.losses[cause] += next.losses[cause];
    for (const std::string& warning : next.warnings) {
        if (sum.warnings.size() < kMostWarnings) sum.warn(warning);
    }
    sum.source_digests.insert(next.source_digests.begin(), next.source_digests.end());
}

std::vector<Index> StretchSum::add_metrics(const std::vector<profile::Metric>& metrics) {
    profile::Profile& sum = sum_.profile;
    std::vector<Index> columns;
    for (const profile::Metric& metric : metrics) {
        if (sum.metric_named(metric.name) == kNone) {
            sum.metrics.push_back(metric);
            for (profile::Thread& thread : sum.threads)
                thread.samples.values.emplace_back(thread.samples.time.size());
        }
        columns.push_back(sum.metric_named(metric.name));
    }
    return columns;
}

size_t StretchSum::size() const {
    // A sample or a stack takes about this many bytes.
    constexpr size_t kRowSize = 32;
    constexpr size_t kRowsPerFrame = 3;
    constexpr size_t kRowsPerThread = 16;
    return rows_ + stacks_.size() + kRowsPerFrame * frames_.size() +
           kRowsPerThread * (threads_.size() + libraries_.size()) + text_size_ / kRowSize;
}

}  // namespace sonde::top
