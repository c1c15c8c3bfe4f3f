#include "engines/suspend/mappings.hpp"

#include <algorithm>

#include "tracking/plugins.hpp"

namespace sonde::engines::suspend {
namespace {

constexpr Nanoseconds kRecentPeriod = 10 * kSecond;
/// Routine scans take at most a hundredth of the time.
constexpr int kRestFactor = 100;
constexpr Nanoseconds kScanEvery = 50 * kMillisecond;

bool is_same(const tracking::MappedFile& a, const tracking::MappedFile& b) {
    return std::tie(a.start, a.size, a.offset, a.inode) ==
           std::tie(b.start, b.size, b.offset, b.inode);
}

/// The mapped file's change time, which reveals a file that was rebuilt under its old name.
Nanoseconds change_time(const tracking::Mapping* mapping) {
    const File* file = mapping != nullptr && mapping->module->elf() != nullptr
                           ? mapping->module->file->source().file()
                           : nullptr;
    if (file == nullptr) return 0;
    auto status = file->status();
    return status ? status->changed : 0;
}

}  // namespace

bool Mappings::has_unloaded_lately(Nanoseconds now) const {
    return runs_plugin_ || now < unloaded_lately_until_;
}

bool Mappings::notice_plugin(const tracking::RawStack& stack, const tracking::AddressSpace& space) {
    if (plugins_.empty()) return false;
    const tracking::Mapping* mapping = nullptr;
    for (Address address : stack.user) {
        if (mapping != nullptr && mapping->contains(address)) continue;
        mapping = space.mapping_at(address);
        if (mapping != nullptr &&
            std::ranges::binary_search(plugins_, mapping->module->description.id))
            return runs_plugin_ = true;
    }
    return false;
}

Nanoseconds Mappings::last_load(Nanoseconds now) const {
    return now < loaded_at_ + kRecentPeriod ? loaded_at_ : 0;
}

bool Mappings::is_due(const os::TaskStatus& status, Nanoseconds now) const {
    return status.mapped_size != mapped_size_ &&
           now - scanned_at_ > std::max(kScanEvery, kRestFactor * scan_time_);
}

Mappings::Change Mappings::scan(debugger::ThreadId id, debugger::Debugger& debugger,
                                tracking::Tracker& tracker, tracking::Tracker::Process& process) {
    Nanoseconds start = debugger.clock().now();
    std::vector<tracking::MappedFile> files = debugger.scan_mappings(id);
    auto status = debugger.status(id);
    if (status && status->image != 0 && status->image != image_) return Change::kExec;
    if (!status || status->image == 0 || files.empty()) return Change::kGone;
    scanned_at_ = debugger.clock().now();
    scan_time_ = scanned_at_ - start;
    mapped_size_ = status->mapped_size;

    size_t kept = 0;
    auto new_files = std::ranges::count_if(files, [](const auto& file) { return file.inode != 0; });
    bool has_lost_file = false;
    for (const Scanned& old : scanned_) {
        auto found =
            std::ranges::lower_bound(files, old.file.start, {}, &tracking::MappedFile::start);
        bool is_kept = found != files.end() && is_same(*found, old.file);
        if (is_kept && found->path == old.file.path &&
            old.changed == change_time(process.space.mapping_at(old.file.start))) {
            kept++;
            new_files -= old.file.inode != 0 ? 1 : 0;
        }
        has_lost_file |= !is_kept && old.file.inode != 0;
    }
    was_unchanged_ = kept == files.size() && kept == scanned_.size();
    if (was_unchanged_) return Change::kNone;
    tracker.rescan(process, files);
    process.trusted_from = 0;
    scanned_.clear();
    for (tracking::MappedFile& file : files) {
        Nanoseconds changed = change_time(process.space.mapping_at(file.start));
        scanned_.push_back({std::move(file), changed});
    }
    if (new_files != 0 && !runs_plugin_) plugins_ = tracking::find_plugins(process.space);
    if (has_lost_file) unloaded_lately_until_ = scanned_at_ + kRecentPeriod;
    if (new_files != 0) loaded_at_ = scanned_at_;
    if (has_lost_file) return Change::kRemoved;
    return new_files != 0 ? Change::kLoaded : Change::kAdded;
}

bool Mappings::needs_rescan(debugger::ThreadId id, debugger::Debugger& debugger,
                            const tracking::RawStack& stack, const tracking::AddressSpace& space) {
    if (space.mapping_at(stack.user.front()) == nullptr) return true;
    // A return address may be garbage, which no scan can fix. So back off after a scan that found
    // no change.
    if (stack.end == journal::WalkEnd::kUnmappedCode ||
        stack.end == journal::WalkEnd::kNoUnwindInfo) {
        if (!was_unchanged_ || debugger.clock().now() - scanned_at_ > kRestFactor / 5 * scan_time_)
            return true;
    }
    std::vector<const tracking::Mapping*> checked;
    for (Address address : stack.user) {
        if (!checked.empty() && address >= checked.back()->start && address < checked.back()->end)
            continue;
        const tracking::Mapping* mapping = space.mapping_at(address);
        if (mapping == nullptr || std::ranges::count(checked, mapping) != 0) continue;
        checked.push_back(mapping);
        auto scanned = std::ranges::lower_bound(
            scanned_, mapping->start, {}, [](const Scanned& entry) { return entry.file.start; });
        if (scanned == scanned_.end() || scanned->file.start != mapping->start) return true;
        if (scanned->file.inode != 0 && !mapping->is_copy &&
            (!debugger.is_mapped(id, scanned->file) || scanned->changed != change_time(mapping)))
            return true;
    }
    return false;
}

}  // namespace sonde::engines::suspend
