#include "symbols/symbolizer.hpp"

#include <algorithm>
#include <deque>
#include <filesystem>
#include <thread>

#include "symbols/isolation.hpp"
#include "symbols/kernel_symbols.hpp"
#include "symbols/resolve.hpp"

namespace sonde::symbols {
namespace {

using profile::SymbolSet;
using trace::ModuleKind;

/// Raise the number whenever `resolve` would answer differently.
#ifdef SONDE_WITH_LLVM
constexpr std::string_view kCacheKeyPrefix = "addresses 3 llvm\n";
#else
constexpr std::string_view kCacheKeyPrefix = "addresses 3\n";
#endif

/// One library's addresses that the cache lacks, while a child looks them up.
struct Batch {
    std::string_view path;
    LibraryFiles files;
    SymbolSet& result;
    SymbolSet cached;
    std::vector<uint64_t> missing;
    std::optional<Result<IsolatedJob>> job;

    std::string cache_key() const { return format("{}{}", kCacheKeyPrefix, files.fingerprint()); }
    void warn(std::string_view warning) const {
        result.warnings.push_back(format("{}: {}", path, warning));
    }

    void start(bool use_dwarf) {
        std::vector<const File*> open;
        for (const object::Elf* elf : files.all()) {
            if (const File* file = elf->source().file()) open.push_back(file);
        }
        job.emplace(
            IsolatedJob::start(open, [&] { return resolve(files, missing, use_dwarf).encode(); }));
    }

    Result<SymbolSet> collect(const std::function<void()>& waiting) {
        SONDE_ASSIGN(IsolatedJob running, std::move(*job));
        SONDE_ASSIGN(Buffer bytes, running.finish(waiting));
        return SymbolSet::decode(bytes);
    }
};

class Symbolizer {
public:
    Symbolizer(const Options& options, size_t libraries, Feedback& feedback)
        : options_(options),
          debug_files_(roots(options)),
          cache_(Cache::default_folder()),
          feedback_(feedback),
          total_(libraries) {
        for (const std::string& folder : options.symbol_folders) offer_files_in(folder);
    }

    void add(const profile::Library& library, std::span<const uint64_t> addresses,
             SymbolSet& result) {
        report_progress();
        begun_++;
        if (library.kind == ModuleKind::kKernel) {
            result = resolve_kernel(library, addresses, cache_);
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
    static std::vector<std::string> roots(const Options& options) {
        std::vector<std::string> folders = options.symbol_folders;
        folders.emplace_back(object::kSystemDebugRoot);
        return folders;
    }

    void offer_files_in(const std::string& folder) {
        namespace fs = std::filesystem;
        constexpr size_t kMaxEntries = 20'000;
        std::error_code error;
        fs::recursive_directory_iterator entry(
            folder, fs::directory_options::skip_permission_denied, error);
        for (size_t seen = 0; !error && entry != fs::end(entry) && seen < kMaxEntries;
             entry.increment(error), seen++) {
            if (entry->path().filename() == ".build-id") entry.disable_recursion_pending();
            if (entry->path().extension() != ".o") debug_files_.offer(entry->path());
        }
    }

    void report_progress() {
        feedback_.progress("reading symbols", begun_ - running_.size(), total_);
    }

    void add_binary(const profile::Library& library, std::span<const uint64_t> addresses,
                    SymbolSet& result) {
        auto files = LibraryFiles::find(library, options_.held_files, debug_files_);
        if (!files) {
            result.warnings.push_back(
                format("no names for {}: {}", base_name(library.path), files.error().message));
            return;
        }
        Batch batch{library.path, *std::move(files), result};
        for (const std::string& warning : batch.files.warnings) batch.warn(warning);
        if (auto bytes = cache_.load(batch.cache_key())) {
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
        if (!found && batch.files.has_usable_dwarf) {
            batch.warn("no lines, because " + found.error().message);
            batch.start(false);
            found = batch.collect(waiting);
        }
        if (!found) return batch.warn("no names, because " + found.error().message);
        if (!std::ranges::all_of(batch.files.all(), [](const object::Elf* elf) {
                return elf->source().is_unchanged();
            })) {
            return batch.warn("no names, because it changed while it was being read");
        }

        for (const std::string& warning : found->warnings) batch.warn(warning);
        size_t known = batch.cached.entries.size();
        for (const auto& [address, entry] : found->entries) {
            batch.result.add(address, entry, *found);
            if (is_complete && !entry.levels.empty()) batch.cached.add(address, entry, *found);
        }
        if (batch.cached.entries.size() > known)
            cache_.store(batch.cache_key(), batch.cached.encode());
    }

    const Options& options_;
    object::DebugFiles debug_files_;
    Cache cache_;
    Feedback& feedback_;
    size_t total_;
    size_t begun_ = 0;
    std::deque<Batch> running_;
};

}  // namespace

void symbolicate(profile::RawProfile& raw_profile, const Options& options, Feedback& feedback) {
    Symbolizer symbolizer(options, raw_profile.uses.size(), feedback);
    for (size_t i = 0; i < raw_profile.uses.size(); i++) {
        auto& use = raw_profile.uses[i];
        if (!use.symbols)
            symbolizer.add(raw_profile.profile.libraries[i], use.addresses, use.symbols.emplace());
    }
    symbolizer.finish();
}

void add_lines(profile::Profile& profile, const Options& options, Feedback& feedback) {
    size_t count = profile.libraries.size();
    std::vector<Interned<uint64_t>> addresses(count);
    std::vector<bool> has_lines(count);
    for (const profile::Frame& frame : profile.frames) {
        Index library = profile.functions[frame.function].library;
        if (library == kNone || frame.address == profile::Frame::kNoAddress) continue;
        addresses[library].intern(raw(frame.address));
        if (frame.line != 0 || frame.inline_depth != 0) has_lines[library] = true;
    }
    auto is_wanted = [&](size_t i) {
        return profile.libraries[i].kind == ModuleKind::kBinary && !has_lines[i] &&
               profile.libraries[i].path != object::kVdsoPath && addresses[i].size() != 0;
    };
    std::vector<SymbolSet> found(count);
    Symbolizer symbolizer(options, count, feedback);
    for (size_t i = 0; i < count; i++) {
        if (is_wanted(i))
            symbolizer.add(profile.libraries[i], {addresses[i].begin(), addresses[i].end()},
                           found[i]);
    }
    symbolizer.finish();

    for (size_t i = 0; i < count; i++) {
        const profile::Library& library = profile.libraries[i];
        if (!is_wanted(i)) continue;
        if (found[i].has_lines()) {
            for (const std::string& warning : found[i].warnings) profile.recording.warn(warning);
        } else if (library.identity.build_id.empty()) {
            profile.recording.warn(
                format("no lines for {}: it has no build id to find debug info by", library.path));
        } else {
            profile.recording.warn(
                format("no lines for {}: no usable debug info has its build id, {}", library.path,
                       to_hex(library.identity.build_id)));
        }
    }
    replace_symbols(profile, found);
}

}  // namespace sonde::symbols
