#include "engines/stub/code.hpp"

#include <filesystem>

#include "base/byte_reader.hpp"
#include "os/clock.hpp"
#include "tracking/system.hpp"

namespace sonde::engines::stub {
namespace {

constexpr size_t kMostSegments = 1 << 16;

/// Ignores the folder and the inode. A relative path changes with the working folder, and the inode
/// changes when the file is replaced.
bool is_same_code(const tracking::MappedFile& a, const tracking::MappedFile& b) {
    return a.size == b.size && a.offset == b.offset && a.build_id == b.build_id &&
           base_name(a.path) == base_name(b.path);
}

/// Resolves symbolic links, to give the path that the kernel would show.
std::string without_links(const std::string& path) {
    std::error_code error;
    std::string resolved = std::filesystem::canonical(path, error);
    return error || !path.starts_with('/') ? path : resolved;
}

}  // namespace

void LoadedCode::add(const CodeRecord& code, Bytes rest) {
    ByteReader reader(rest);
    Bytes build_id = reader.take(code.build_id_size);
    std::string path(as_text(reader.take(reader.remaining())));
    // A sandbox may hide the working folder. A path with no leading slash would be taken for
    // anonymous code.
    if (!path.starts_with('/') && !path.starts_with('[')) path.insert(0, "/");
    if (added_.size() < kMostSegments)
        added_.push_back({0, code.start, code.size, FileOffset{code.offset}, std::move(path),
                          Buffer(build_id.begin(), build_id.end()), code.inode});
}

void LoadedCode::finish(const CodeEndRecord& end, tracking::Moment moment,
                        tracking::Tracker& tracker) {
    std::vector<tracking::MappedFile> added = std::exchange(added_, {});
    if (end.is_all != 0) {
        std::map<Address, tracking::MappedFile> kept;
        for (const tracking::MappedFile& file : added) {
            auto old = known_.find(file.start);
            if (old != known_.end() && is_same_code(old->second, file))
                kept.insert(known_.extract(old));
        }
        known_ = std::move(kept);
        // This also unmaps what `scan` has found. The next scan adds it again if it is still
        // mapped.
        tracking::AddressSpace& space = tracker.find(moment.pid)->space;
        for (const tracking::Mapping& mapping :
             std::vector(space.mappings().begin(), space.mappings().end())) {
            if (!known_.contains(mapping.start)) space.unmap(mapping.start, mapping.end);
        }
    }
    for (tracking::MappedFile& file : added) {
        if (known_.size() >= kMostSegments || !known_.emplace(file.start, file).second) continue;
        file.pid = moment.pid;
        file.path = without_links(file.path);
        tracker.map(std::move(file), moment.time, moment.tid);
    }
}

bool LoadedCode::scan(tracking::Moment moment, tracking::Tracker& tracker,
                      const std::function<bool()>& is_still_current) {
    std::vector<tracking::MappedFile> files = tracking::scan_process(moment.pid);
    if (!is_still_current()) return false;
    const tracking::AddressSpace& space = tracker.find(moment.pid)->space;
    bool has_new_code = false;
    for (tracking::MappedFile& file : files) {
        const tracking::Mapping* first = space.mapping_at(file.start);
        const tracking::Mapping* last = space.mapping_at(file.start + file.size - 1);
        auto is_library = [](const tracking::Mapping* mapping) {
            return mapping != nullptr &&
                   mapping->module->description.kind != journal::ModuleKind::kAnonymous;
        };
        if (is_library(first) || is_library(last) || (first != nullptr && first == last)) continue;
        has_new_code |= !tracking::is_side_file(file.path);
        tracker.map(std::move(file), monotonic_now(), moment.pid);
    }
    return has_new_code;
}

}  // namespace sonde::engines::stub
