#include "debuginfo/symbolizer.hpp"

#include <algorithm>
#include <deque>

#include <thread>

#include "debuginfo/isolation/isolation.hpp"
#include "debuginfo/readers/kernel_symbols.hpp"
#include "debuginfo/resolve.hpp"

namespace sonde::debuginfo {
namespace {

using journal::ModuleKind;
using profile::SymbolSet;

/// Raise the number whenever `resolve` would answer differently.
#ifdef SONDE_WITH_LLVM
constexpr std::string_view kCacheKeyPrefix = "addresses 6 llvm\n";
#else
constexpr std::string_view kCacheKeyPrefix = "addresses 6\n";
#endif

/// An entry of the cache is read whole. So that a lookup costs in proportion to its addresses,
/// lookups of very different sizes have entries of their own, and this many addresses in each.
/// Nothing for a lookup so large that storing it would cost more than it could save.
std::optional<size_t> cached_addresses_for(size_t lookup_size) {
    constexpr size_t kLeast = 256;
    constexpr size_t kMost = 1 << 17;
    size_t capacity = kLeast;
    while (capacity < 2 * lookup_size) capacity *= 8;
    return capacity <= kMost ? std::optional(capacity) : std::nullopt;
}

/// One library's addresses that the cache lacks, while a child looks them up.
struct Batch {
    std::string_view path;
    SymbolSource source;
    SymbolSet& result;
    SymbolSet cached;
    std::vector<uint64_t> missing;
    std::optional<Result<IsolatedJob>> job;
    /// Differs between any two sets of files, even if their ids are the same.
    std::string cache_key;
    std::optional<size_t> cache_capacity;

    void warn(std::string_view warning) const {
        result.warnings.push_back(format("{}: {}", path, warning));
    }

    void start(bool use_debug_info) {
        std::vector<const File*> open;
        for (const auto& file : source.files) {
            if (file->file() != nullptr) open.push_back(file->file());
        }
        job.emplace(IsolatedJob::start(
            open, [&] { return source.resolve(missing, use_debug_info).encode(); }));
    }

    Result<SymbolSet> collect(const std::function<void()>& waiting) {
        SONDE_ASSIGN(IsolatedJob running, std::move(*job));
        SONDE_ASSIGN(Buffer bytes, running.finish(waiting));
        return SymbolSet::decode(bytes);
    }
};

class Symbolizer {
public:
    Symbolizer(Finder& finder, size_t libraries, Feedback& feedback)
        : finder_(finder),
          cache_(cache_folder("symbols")),
          feedback_(feedback),
          total_(libraries) {}

    void add(const profile::Library& library, std::span<const uint64_t> addresses,
             SymbolSet& result) {
        report_progress();
        begun_++;
        if (library.kind == ModuleKind::kKernel) {
            result = resolve_kernel(library, addresses, cache_, finder_.debug_files());
        } else if (library.kind == ModuleKind::kUnidentified) {
            result.warnings.push_back(
                format("no names for {}: it was replaced, deleted or unreadable when it was mapped",
                       library.path));
        } else if (library.kind == ModuleKind::kBinary) {
            add_binary(library, addresses, result);
        }
        // Each child can hold a large binary's debug info in memory.
        if (running_.size() > std::clamp(std::thread::hardware_concurrency(), 1U, 8U))
            finish_oldest();
    }

    void finish() {
        while (!running_.empty()) finish_oldest();
    }

private:
    void report_progress() {
        feedback_.progress("reading symbols", begun_ - running_.size(), total_);
    }

    void add_binary(const profile::Library& library, std::span<const uint64_t> addresses,
                    SymbolSet& result) {
        auto source = finder_.find_symbols(library);
        if (!source) {
            result.warnings.push_back(format("no names for {}: {}", object::file_name(library.path),
                                             source.error().message));
            return;
        }
        Batch batch{library.path, *std::move(source), result};
        for (const std::string& warning : batch.source.warnings) batch.warn(warning);
        batch.cache_capacity = cached_addresses_for(addresses.size());
        batch.cache_key = format("{}{} {} {}\n", kCacheKeyPrefix, to_hex(library.identity.build_id),
                                 library.debug_id, batch.cache_capacity.value_or(0));
        for (const auto& file : batch.source.files) {
            const FileStatus& status = file->status();
            batch.cache_key += format("{} {} {} {} {}\n", status.device, status.inode, status.size,
                                      status.modified, status.changed);
        }
        if (auto bytes = batch.cache_capacity ? cache_.load(batch.cache_key) : std::nullopt) {
            if (auto decoded = SymbolSet::decode(*bytes)) batch.cached = *std::move(decoded);
        }
        for (uint64_t address : addresses) {
            auto found = batch.cached.entries.find(address);
            if (found == batch.cached.entries.end()) {
                batch.missing.push_back(address);
            } else {
                result.add(address, found->second, batch.cached);
            }
        }
        if (batch.missing.empty()) return;
        std::ranges::sort(batch.missing);
        running_.emplace_back(std::move(batch)).start(true);
    }

    void finish_oldest() {
        absorb(running_.front());
        running_.pop_front();
    }

    void absorb(Batch& batch) {
        auto waiting = [&] { report_progress(); };
        Result<SymbolSet> found = batch.collect(waiting);
        bool is_complete = found && found->warnings.empty();
        if (!found && batch.source.has_debug_info) {
            batch.warn("no lines, because " + found.error().message);
            batch.start(false);
            found = batch.collect(waiting);
        }
        if (!found) return batch.warn("no names, because " + found.error().message);
        if (!std::ranges::all_of(batch.source.files, &object::Source::is_unchanged)) {
            return batch.warn("no names, because it changed while it was being read");
        }

        for (const std::string& warning : found->warnings) batch.warn(warning);
        bool has_names = false;
        for (const auto& [address, entry] : found->entries) {
            batch.result.add(address, entry, *found);
            has_names = has_names || !entry.levels.empty();
        }
        if (is_complete && has_names && batch.cache_capacity) store(batch, *batch.cache_capacity);
    }

    /// This lookup's answers, and as many earlier ones as there is room for.
    void store(const Batch& batch, size_t capacity) {
        SymbolSet kept;
        for (const SymbolSet* from :
             std::array<const SymbolSet*, 2>{&batch.result, &batch.cached}) {
            for (const auto& [address, entry] : from->entries) {
                if (kept.entries.size() < capacity && !entry.levels.empty() &&
                    !kept.entries.contains(address))
                    kept.add(address, entry, *from);
            }
        }
        cache_.store(batch.cache_key, kept.encode());
    }

    Finder& finder_;
    Cache cache_;
    Feedback& feedback_;
    size_t total_;
    size_t begun_ = 0;
    std::deque<Batch> running_;
};

}  // namespace

void look_up(std::span<const Query> queries, Finder& finder, Feedback& feedback) {
    Symbolizer symbolizer(finder, queries.size(), feedback);
    for (const Query& query : queries) symbolizer.add(query.library, query.addresses, query.result);
    symbolizer.finish();
}

void symbolicate(profile::RawProfile& raw_profile, const Options& options, Feedback& feedback) {
    std::vector<Query> queries;
    for (size_t i = 0; i < raw_profile.uses.size(); i++) {
        auto& use = raw_profile.uses[i];
        if (!use.symbols)
            queries.push_back(
                {raw_profile.profile.libraries[i], use.addresses, use.symbols.emplace()});
    }
    Finder finder(options, feedback);
    look_up(queries, finder, feedback);
    for (const std::string& warning : finder.take_warnings())
        raw_profile.profile.recording.warn(warning);
}

}  // namespace sonde::debuginfo
