#include "app/record/output/finish.hpp"

#include <cerrno>

#include "app/record/loading.hpp"
#include "debuginfo/source_roots.hpp"
#include "debuginfo/symbolizer.hpp"
#include "formats/catalog/catalog.hpp"

namespace sonde::record {
namespace {

bool is_out_of_room(const Error& error) {
#ifdef EDQUOT
    if (error.code == EDQUOT) return true;
#endif
    return error.code == ENOSPC;
}

/// Returns the path, which has a number if another file has taken the output's name meanwhile.
Result<std::string> save_profile(const profile::Profile& profile, const formats::Format& kind,
                                 JournalFile& journal, const Options& options) {
    // Every user's processes, and the kernel's addresses, are not for every user to read.
    bool is_private = options.whole_system || !options.cgroup.empty();
    ReplaceOptions how{.access = is_private ? File::Access::kOwnerOnly : File::Access::kUsual,
                       .is_output = true};
    std::string_view output = options.output;
    std::string_view ending = ending_of(output);
    std::string path;
    auto save = [&](const std::function<Result<>(Output&)>& write) {
        for (int number = 0;; number++) {
            path = numbered_path(output.substr(0, output.size() - ending.size()), number, ending);
            how.replaces_only = number == 0 ? journal.replaces() : FileVersion{};
            Result<> saved = replace_file(path, how, write);
            if (saved || saved.error().code != EEXIST || number == kHighestNumber) return saved;
        }
    };
    auto encode = [&](Output& file) {
        return formats::write_as(output, file,
                                 [&](Output& plain) { return kind.write(profile, {}, plain); });
    };
    Result<> saved = save(encode);
    if (saved) return path;
    // The journal itself may have filled the disk.
    MemoryOutput encoded;
    if (!is_out_of_room(saved.error()) || !encode(encoded) ||
        encoded.bytes.size() > journal.size_on_disk() || !journal.make_room_for([&] {
            return save([&](Output& file) { return file.write(encoded.bytes); });
        }))
        return saved.error();
    return path;
}

/// Far below the readers' limits, which docs/limits.md lists, there is no need to try them.
bool is_huge(const profile::Profile& profile) {
    constexpr uint64_t kManyRows = 8'000'000;
    constexpr uint64_t kManyFrames = 100'000'000;
    constexpr uint64_t kMuchText = 512 * kMiB;
    std::vector<uint32_t> depths;
    depths.reserve(profile.stacks.size());
    for (const profile::Stack& stack : profile.stacks) {
        depths.push_back(stack.parent == kNone ? 1 : depths[stack.parent] + 1);
        if (depths.back() > profile::kMaxStackDepth) return true;
    }
    uint64_t rows = profile.stacks.size();
    uint64_t frames = 0;
    for (const profile::Thread& thread : profile.threads) {
        rows += thread.samples.stack.size() + thread.markers.size();
        for (Index stack : thread.samples.stack) frames += stack != kNone ? depths[stack] : 0;
    }
    uint64_t text = 0;
    for (const profile::Frame& frame : profile.frames)
        text += profile.function_name(frame.function).size();
    return rows > kManyRows || frames > kManyFrames || text > kMuchText;
}

Result<> check_readable(const Saved& saved, Feedback& feedback) {
    if (!is_finished_profile(saved.path) || !is_huge(saved.profile)) return {};
    auto file = File::open_untrusted(saved.path);
    if (!file) return {};  // It may be a pipe.
    SONDE_TRY(load_file(*file, saved.path, file_size(saved.path).value_or(0), feedback));
    return {};
}

}  // namespace

Result<Saved> finish_recording(JournalFile& journal, const Options& options,
                               std::vector<tracking::HeldFile> held_files, const Pushing* pushing,
                               Feedback& feedback) {
    const std::string& output = options.output;
    SONDE_ASSIGN(formats::Loaded loaded,
                 load_file(*journal.read_back(), journal.path(), journal.size(), feedback));
    auto* raw_profile = std::get_if<profile::RawProfile>(&loaded);
    if (raw_profile == nullptr) return fail("{} was replaced during the recording", journal.path());
    if (journal.is_cut())
        raw_profile->profile.recording.warn("the disk was full, so the end was not recorded");
    debuginfo::Options places = options.symbols;
    places.held_files = std::move(held_files);
    debuginfo::symbolicate(*raw_profile, places, feedback);

    const formats::Format* kind = formats::format_for(output);
    bool keeps_journal = kind == nullptr && !output.empty();
    if (keeps_journal) {
        for (const auto& use : raw_profile->uses) {
            // A library that got no names stays open to a later try, with other symbol folders.
            if (use.module != kNone && use.symbols && !use.symbols->entries.empty())
                journal.writer().write(journal::SymbolsEvent{use.module, use.symbols->encode()});
        }
    }
    Saved saved{apply_symbols(std::move(*raw_profile))};
    debuginfo::SourceRoots roots(options.source_folders);
    if (!output.empty()) roots.vouch_for_scripts(saved.profile);
    if (keeps_journal) {
        for (uint64_t digest : saved.profile.recording.source_digests)
            journal.writer().write(journal::SourceEvent{digest});
        SONDE_ASSIGN(saved.path, journal.keep_as(output));
    }
    // First, since the spool may be on a disk that has room.
    Result<> spooled = pushing != nullptr ? pushing->add(saved.profile) : Result<>();
    if (!spooled && output.empty()) return spooled.error();
    if (kind != nullptr) {
        if (options.embeds_source) roots.embed(saved.profile, 0);
        feedback.progress("saving", 0, 0);
        SONDE_ASSIGN(saved.path, save_profile(saved.profile, *kind, journal, options));
        if (Result<> readable = check_readable(saved, feedback); !readable) {
            keeps_journal = static_cast<bool>(journal.restore());
            feedback.note(format("{}. It is too large, so its journal is kept: sonde report {}",
                                 readable.error().message, journal.path()));
        }
    }
    if (saved.path != output)
        feedback.note(
            format("{} is another's by now, and is kept. This profile is {}", output, saved.path));
    if (!spooled)
        feedback.note(format("{} is not pushed: {}", saved.path, spooled.error().message));
    // A rotation comes back to a journal that is left.
    bool is_pushed_later = !spooled && is_out_of_room(spooled.error()) && options.rotation != 0;
    if (!keeps_journal && !is_pushed_later) journal.remove();
    return saved;
}

}  // namespace sonde::record
