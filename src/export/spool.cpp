#include "export/spool.hpp"

#include <cerrno>

#include "base/checksum.hpp"
#include "export/spool_folder.hpp"
#include "os/files/leftovers.hpp"
#include "session/series.hpp"

namespace sonde::exporter {
namespace {

/// Each file counts as at least one block, which also bounds the number of files.
constexpr uint64_t kBlock = 4 * kKiB;

/// TIME-CHECKSUM-PIECE.part.pb.gz, in numbers above 0. The first two stay when a part is replaced.
std::string name_of(const Part& part, std::string_view replaced = {}) {
    uint64_t sum = uint64_t{checksum(part.bytes)} + 1;
    if (replaced.empty())
        return format("{}-{}-1{}", part.time / kMillisecond + 1, sum, kPartEnding);
    return format("{}{}{}", stem_of(replaced), sum + 1, kPartEnding);
}

bool is_part_name(std::string_view name) {
    return session::match_pattern(format("%n-%n-%n{}", kPartEnding), name).has_value();
}

bool is_draft_of_part(std::string_view name) {
    return is_draft_name(name) || (name.starts_with('.') && is_part_name(name.substr(1)));
}

/// Other files that the folder may hold are left alone.
std::vector<std::string> parts_in(const std::string& folder, bool with_drafts = false) {
    auto listed = list_folder(folder);
    std::vector<std::string> names = listed ? *std::move(listed) : std::vector<std::string>();
    std::erase_if(names, [&](const std::string& name) {
        return !is_part_name(name) && !(with_drafts && is_draft_of_part(name));
    });
    std::ranges::sort(names);
    return names;
}

uint64_t space_taken(const std::string& path) {
    return std::max(file_size(path).value_or(0), kBlock);
}

}  // namespace

Result<Spool> Spool::open(const Options& options) {
    Spool spool(options.spool, options.spool_size);
    trust_place(spool.folder_);
    Result<> made = make_spool_folder(spool.folder_);
    if (auto claimed = made ? spool.claim() : made.error();
        !claimed && claimed.error().code != EAGAIN)
        return within("cannot use the spool", claimed.error());
    spool.remove_leftovers();
    return spool;
}

void Spool::remove_leftovers() const {
    sonde::remove_leftovers(folder_, kDraftLifetime, is_draft_of_part);
    // Whoever waited for these has been killed, or would long since have checked them.
    constexpr Nanoseconds kLongestWait = 30 * 86400 * kSecond;
    sonde::remove_leftovers(awaited_.folder(), kLongestWait, [](std::string_view name) {
        return is_draft_name(name) || session::match_pattern("%n-%n-", name);
    });
}

Result<std::vector<std::string>> Spool::add(std::span<const Part> parts, Adding how) const {
    uint64_t needed = 0;
    for (const Part& part : parts)
        needed +=
            file_size(path_of(name_of(part))) ? 0 : std::max<uint64_t>(part.bytes.size(), kBlock);
    if (needed > size_)
        return fail("it takes {}, and the spool holds only {}", size_text(needed),
                    size_text(size_));
    uint64_t taken = 0;
    for (const std::string& name : parts_in(folder_, true)) taken += space_taken(path_of(name));
    if (needed != 0 && (taken + needed) / (how.is_last_chance ? 2 : 1) > size_) {
        remove_leftovers();
        return Error{format("the spool {} is full, at {}", folder_, size_text(size_)), ENOSPC};
    }
    return write(parts, {}, [&](std::span<const std::string> names) -> Result<> {
        for (size_t i = 0; how.awaits && i < names.size(); i++) SONDE_TRY(awaited_.add(names[i]));
        return {};
    });
}

Result<std::vector<std::string>> Spool::write(
    std::span<const Part> parts, const std::string& replaced,
    const std::function<Result<>(std::span<const std::string>)>& before_visible) const {
    // Write under draft names first, so that no sender takes some parts of a profile that is not
    // added.
    auto draft_of = [&](const std::string& name) { return path_of("." + name); };
    std::vector<std::string> names;
    // The folder may have been deleted, or swapped.
    Result<> status = make_spool_folder(folder_);
    for (size_t i = 0; status && i < parts.size(); i++)
        status = write_spool_file(draft_of(names.emplace_back(name_of(parts[i], replaced))),
                                  parts[i].bytes);
    if (status) status = before_visible(names);
    for (const std::string& name : names) {
        if (status) remove_file(join_path(refused_folder(), name));
        if (status) status = rename_file(draft_of(name), path_of(name));
        if (!status) remove_file(draft_of(name));
    }
    if (status) return names;
    int code = status.error().code;
    return Error{code != 0 ? system_error("cannot write to the spool " + folder_, code).message
                           : status.error().message,
                 ENOSPC};
}

Result<> Spool::replace(const std::string& name, std::span<const Part> parts) const {
    SONDE_TRY(write(parts, name, [&](std::span<const std::string> pieces) {
        return awaited_.replace(name, pieces);
    }));
    remove(name);
    return {};
}

std::vector<std::string> Spool::waiting() const { return parts_in(folder_); }

Result<Buffer> Spool::read(const std::string& name) const { return read_spool_file(path_of(name)); }

void Spool::accept(const std::string& name) const {
    // If the acceptance cannot be recorded, the only cost is that the source file is not deleted.
    std::ignore = awaited_.replace(name, {});
    remove(name);
}

Result<size_t> Spool::set_aside(const std::string& name) const {
    std::string folder = refused_folder();
    SONDE_TRY(make_spool_folder(folder));
    SONDE_TRY(rename_file(path_of(name), join_path(folder, name)));
    std::vector<std::string> names = parts_in(folder);
    uint64_t taken = 0;
    size_t dropped = 0;
    for (auto other = names.rbegin(); other != names.rend(); ++other) {
        taken += space_taken(join_path(folder, *other));
        if (taken <= size_ || *other == name) continue;
        remove_file(join_path(folder, *other));
        dropped++;
    }
    return dropped;
}

}  // namespace sonde::exporter
