#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "in_process/signals/system_call.hpp"
#include "in_process/state/process.hpp"
#include "in_process/walking/code_map.hpp"
#include "in_process/walking/memory.hpp"
#include "tracking/system.hpp"

namespace sonde::in_process {
namespace {

constexpr size_t kMaxFingerprint = 64;
constexpr std::string_view kLinks = "/map_files/";

uint64_t next_version() {
    // Handlers' caches outlive a recording, so no version is ever used twice.
    static constinit uint64_t last = 0;
    return ++last;
}

/// Every binary that a process on Linux maps is an ELF file.
unwind::ElfImage& load_elf_image(tracking::Module& module) {
    return static_cast<unwind::ElfImage&>(module.load_image());
}

void take_fingerprint(Region& region) {
    const object::Elf& elf = *region.mapping.module->elf();
    for (const object::Segment& segment : elf.segments()) {
        bool has_id = !elf.build_id().empty();
        if (segment.type != (has_id ? object::Segment::kNote : object::Segment::kEhFrameHeader))
            continue;
        auto bytes = elf.read(
            {segment.range.start, std::min(segment.range.size, has_id ? kKiB : kMaxFingerprint)});
        if (!bytes) continue;
        size_t at = has_id ? as_text(*bytes).find(as_text(elf.build_id())) : 0;
        if (at == std::string_view::npos || (raw(segment.range.start) + at) % sizeof(uint32_t) != 0)
            continue;
        region.fingerprint_at = region.mapping.bias + raw(segment.range.start) + at;
        region.fingerprint = has_id ? elf.build_id() : *bytes;
        if (has_id) region.fingerprint.resize(std::min(elf.build_id().size(), sizeof(uint64_t)));
    }
}

/// Code that was moved has left its fingerprint behind, with the rest of its binary.
bool was_moved(const Region& region) {
    // Not `holds_safely`, which Valgrind reports as an error for its own code.
    Buffer buffer(region.fingerprint.size());
    return !std::ranges::equal(tracking::read_code(own_pid(), region.fingerprint_at, buffer),
                               region.fingerprint) &&
           !tracking::read_code(own_pid(), region.mapping.start, buffer).empty();
}

Region describe(const tracking::Mapping& mapping, const std::string& path) {
    Region region{.mapping = mapping, .path = path};
    const tracking::Module& module = *mapping.module;
    region.permanent = mapping.is_anonymous() || is_never_unloaded(mapping);
    // Use the worker's tid: the entries under the pid stop working when the main thread exits.
    if (can_list_threads() && !mapping.is_anonymous() && !mapping.is_copy && !mapping.is_vdso())
        region.link = format("/proc/{}{}{:x}-{:x}", own_tid(), kLinks, mapping.start, mapping.end);
    if (region.permanent || !module.file) return region;
    take_fingerprint(region);
    if (!region.link.empty() && was_moved(region)) region.fingerprint.clear();
    return region;
}

bool is_same(const Region& region, const tracking::Mapping& mapping, const std::string& path) {
    return region.mapping.start == mapping.start && region.mapping.end == mapping.end &&
           region.mapping.bias == mapping.bias && region.mapping.module == mapping.module &&
           region.path == path;
}

}  // namespace

bool is_never_unloaded(const tracking::Mapping& mapping) {
    if (mapping.is_vdso()) return true;
    if (!mapping.module->file) return false;
    // The entries before the loader's own belong to the program as it started. They are never
    // changed or freed, so reading them needs no lock.
    uint64_t loader = ::getauxval(AT_BASE);
    uint64_t offset = mapping.bias - mapping.module->file->image_base();
    for (const link_map* entry = _r_debug.r_map; entry != nullptr; entry = entry->l_next) {
        if (entry->l_addr == offset) return true;
        if (loader == 0 || entry->l_addr == loader) break;
    }
    return false;
}

bool Region::is_current() const noexcept {
    // Compare the path too, since GNU ld gives one build id to files that differ only in their
    // function names.
    return permanent || (holds_safely(fingerprint_at, fingerprint) && has_its_path());
}

bool Region::has_its_path() const noexcept {
    if (link.empty()) return true;
    std::array<char, PATH_MAX> text;
    long size = system_call(SYS_readlinkat, AT_FDCWD, link.c_str(), text.data(), text.size());
    if (size > 0) return std::string_view(text.data(), static_cast<size_t>(size)) == path;
    if (size != -ENOENT) return true;
    // Either the mapping is gone, or this thread cannot see /proc, as after chroot.
    *std::ranges::copy_n(link.begin(), static_cast<ptrdiff_t>(link.rfind('/')), text.begin()).out =
        '\0';
    return system_call(SYS_faccessat, AT_FDCWD, text.data(), F_OK) != 0;
}

std::unique_ptr<CodeMap> CodeMap::of(const tracking::AddressSpace& space,
                                     std::span<const tracking::MappedFile> files,
                                     const CodeMap* earlier) {
    auto map = std::make_unique<CodeMap>(CodeMap{next_version(), space});
    HashMap<Address, std::string> paths;
    for (const tracking::MappedFile& file : files) paths[file.start] = file.path;
    for (const tracking::Mapping& mapping : space.mappings()) {
        const std::string& path = paths[mapping.start];
        const Region* old = earlier != nullptr ? earlier->region_at(mapping.start) : nullptr;
        if (old != nullptr && is_same(*old, mapping, path)) {
            // All but `wants`, which a handler may be setting.
            map->regions.push_back({mapping, nullptr, old->permanent, old->fingerprint_at,
                                    old->fingerprint, old->link, path});
        } else {
            map->regions.push_back(describe(mapping, path));
        }
        if (mapping.module->image() != nullptr)
            map->regions.back().image = &load_elf_image(*mapping.module);
    }
    return map;
}

std::unique_ptr<CodeMap> CodeMap::with_wanted() const {
    bool any = false;
    for (const Region& region : regions) {
        uint8_t wants = std::atomic_ref(region.wants).exchange(0);
        if (wants == 0) continue;
        unwind::ElfImage& image = load_elf_image(*region.mapping.module);
        if ((wants & Region::kFallbacks) != 0) image.load_fallbacks();
        any = true;
    }
    if (!any) return nullptr;
    std::vector<tracking::MappedFile> files;
    files.reserve(regions.size());
    for (const Region& region : regions)
        files.push_back({.start = region.mapping.start, .path = region.path});
    return of(space, files, this);
}

void CodeMap::load_tables(uint64_t budget) {
    for (Region& region : regions) {
        tracking::Module& module = *region.mapping.module;
        const object::Section* section = module.file ? module.file->section(".eh_frame") : nullptr;
        if (section == nullptr || section->range.size > budget) continue;
        budget -= section->range.size;
        region.image = &load_elf_image(module);
    }
}

bool CodeMap::has_same_code(const CodeMap& other) const {
    return std::ranges::equal(regions, other.regions, [](const Region& a, const Region& b) {
        return is_same(a, b.mapping, b.path);
    });
}

}  // namespace sonde::in_process
