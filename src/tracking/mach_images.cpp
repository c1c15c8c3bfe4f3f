// dyld's list of images, as <mach-o/dyld_images.h> declares it.
#include "tracking/mach_images.hpp"

#include <algorithm>

#include "base/byte_reader.hpp"
#include "object/mach_o/mach_o.hpp"

namespace sonde::tracking {
namespace {

using os::mach::Port;
using os::mach::System;

/// The words of dyld_all_image_infos, in its version 15.
enum ListWord : uint8_t { kCount = 0, kRows = 1, kDyld = 4, kChangedAt = 23, kDyldPath = 24 };
using List = std::array<uint64_t, kDyldPath + 1>;

template <class Plain>
bool read_into(System& system, Port task, Address start, std::span<Plain> buffer) {
    return system.read(task, start,
                       {reinterpret_cast<uint8_t*>(buffer.data()), buffer.size_bytes()});
}

std::string read_path(System& system, Port task, Address start) {
    constexpr uint64_t kPage = 4 * kKiB;
    std::array<char, kKiB + 1> buffer{};
    std::span<char> all(buffer.data(), kKiB);
    // It may end just before memory that is not there.
    if (!read_into(system, task, start, all))
        read_into(system, task, start, all.first(std::min(kKiB, kPage - start % kPage)));
    return buffer.data();
}

}  // namespace

std::optional<MappedFile> image_at(System& system, Port task, Address header) {
    auto memory = object::Source::of_process(
        [&](Address start, std::span<uint8_t> buffer) { return system.read(task, start, buffer); });
    auto file = object::MachO::parse_loaded(memory, header);
    if (!file) return std::nullopt;
    MappedFile image{.start = header,
                     .build_id = from_hex(file->ids().code_id),
                     .image_kind = object::Kind::kMachO};
    image.inode = ByteReader(image.build_id).read<uint64_t>() | 1;
    for (const object::Segment& segment : file->segments()) {
        if (segment.executable)
            image.size = std::max(image.size, raw(segment.range.start) + segment.range.size);
    }
    return image.size != 0 ? std::optional(std::move(image)) : std::nullopt;
}

std::vector<MappedFile> scan_task(System& system, Port task, uint32_t pid) {
    constexpr uint64_t kMostImages = 1 << 16;
    Address place = system.image_list(task);
    List list{};
    if (!read_into(system, task, place, std::span<uint64_t>(list)) || list[kRows] == 0) return {};
    // Each is a header, a path and a time.
    std::vector<std::array<Address, 3>> rows(std::min(list[kCount] >> 32, kMostImages));
    if (!read_into(system, task, list[kRows], std::span(rows))) return {};
    rows.push_back({list[kDyld], list[kDyldPath]});

    std::vector<MappedFile> files;
    for (auto [header, path, time] : rows) {
        auto image = image_at(system, task, header);
        if (!image) continue;
        image->path = read_path(system, task, path);
        files.push_back(*std::move(image));
    }
    List after{};
    if (!read_into(system, task, place, std::span<uint64_t>(after)) ||
        after[kChangedAt] != list[kChangedAt] || after[kRows] != list[kRows])
        return {};

    for (auto region = system.region_from(task, 0); region && region->end > region->start;
         region = system.region_from(task, region->end)) {
        auto overlaps = [&](const MappedFile& file) {
            return file.start < region->end && region->start < file.start + file.size;
        };
        if (region->is_generated_code && std::ranges::none_of(files, overlaps))
            files.push_back({.start = region->start, .size = region->end - region->start});
    }
    for (MappedFile& file : files) file.pid = pid;
    std::ranges::sort(files, {}, &MappedFile::start);
    return files;
}

}  // namespace sonde::tracking
