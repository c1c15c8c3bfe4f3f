#include "push/spool.hpp"

#include <cerrno>

#include "base/checksum.hpp"
#include "base/paths.hpp"
#include "base/replacement.hpp"
#include "base/series.hpp"
#include "base/user_folders.hpp"

namespace sonde::push {
namespace {

/// Counting a block at least bounds the number of files too.
constexpr uint64_t kBlock = 4 * kKiB;

std::string_view stem_of(std::string_view name) { return name.substr(0, name.rfind('-') + 1); }

/// TIME-CHECKSUM-PIECE.part.pb.gz, in numbers above 0. The first two stay when a part is replaced.
std::string name_of(const Part& part, std::string_view replaced = {}) {
    uint64_t sum = uint64_t{checksum(part.bytes)} + 1;
    if (replaced.empty())
        return format("{}-{}-1{}", part.time / kMillisecond + 1, sum, kPartEnding);
    return format("{}{}{}", stem_of(replaced), sum + 1, kPartEnding);
}

/// Other files that the folder may hold are left alone.
std::vector<std::string> parts_in(const std::string& folder) {
    auto listed = list_folder(folder);
    std::vector<std::string> names = listed ? *std::move(listed) : std::vector<std::string>();
    std::string pattern = format("%n-%n-%n{}", kPartEnding);
    std::erase_if(names, [&](const std::string& name) { return !match_pattern(pattern, name); });
    std::ranges::sort(names);
    return names;
}

uint64_t room_taken(const std::string& path) {
    return std::max(file_size(path).value_or(0), kBlock);
}

}  // namespace

Result<Spool> Spool::open(const Options& options) {
    Spool spool(options.spool, options.spool_size);
    trust_place(spool.folder_);
    if (!is_folder(spool.folder_) && private_folder(spool.folder_).empty())
        make_folders(spool.folder_);
    if (auto claimed = spool.claim(); !claimed && claimed.error().code != EAGAIN)
        return within("cannot use the spool", claimed.error());
    return spool;
}

Result<std::vector<std::string>> Spool::add(std::span<const Part> parts) const {
    uint64_t needed = 0;
    for (const Part& part : parts)
        needed +=
            file_size(path_of(name_of(part))) ? 0 : std::max<uint64_t>(part.bytes.size(), kBlock);
    if (needed > size_)
        return fail("it takes {}, and the spool holds only {}", size_text(needed),
                    size_text(size_));
    uint64_t taken = 0;
    for (const std::string& name : waiting()) taken += room_taken(path_of(name));
    if (needed != 0 && taken + needed > size_)
        return Error{format("the spool {} is full, at {}", folder_, size_text(size_)), ENOSPC};
    return write(parts);
}

Result<std::vector<std::string>> Spool::write(std::span<const Part> parts,
                                              const std::string& replaced) const {
    // Under other names first, so that no sender takes some parts of a profile that is not added.
    auto draft_of = [&](const std::string& name) { return path_of("." + name); };
    if (!is_folder(folder_)) private_folder(folder_);
    std::vector<std::string> names;
    Result<> status;
    for (size_t i = 0; status && i < parts.size(); i++)
        status = replace_file(draft_of(names.emplace_back(name_of(parts[i], replaced))),
                              Durability::kSynced,
                              [&](Output& file) { return file.write(parts[i].bytes); });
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
    SONDE_TRY(write(parts, name));
    remove(name);
    return {};
}

std::vector<std::string> Spool::waiting() const { return parts_in(folder_); }

bool Spool::was_accepted(const std::string& name) const {
    if (file_size(path_of(name))) return false;
    // In the order in which a part moves.
    for (const std::string& folder : {folder_, refused_folder()}) {
        std::vector<std::string> names = parts_in(folder);
        auto next = std::ranges::lower_bound(names, stem_of(name));
        if (next != names.end() && next->starts_with(stem_of(name))) return false;
    }
    return true;
}

Result<Buffer> Spool::read(const std::string& name) const {
    SONDE_ASSIGN(File file, File::open_untrusted(path_of(name)));
    return read_up_to(file, kGiB);
}

Result<> Spool::set_aside(const std::string& name) const {
    std::string folder = refused_folder();
    make_folder(folder);
    SONDE_TRY(rename_file(path_of(name), join_path(folder, name)));
    std::vector<std::string> names = parts_in(folder);
    uint64_t taken = 0;
    for (auto other = names.rbegin(); other != names.rend(); ++other) {
        taken += room_taken(join_path(folder, *other));
        if (taken > size_ && *other != name) remove_file(join_path(folder, *other));
    }
    return {};
}

}  // namespace sonde::push
