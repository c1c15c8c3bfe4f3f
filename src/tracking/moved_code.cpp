#include "tracking/moved_code.hpp"

#include "os/clock.hpp"
#include "tracking/system.hpp"

namespace sonde::tracking {

Nanoseconds& MovedCodeFinder::checked_until(const Tracker::Process& process, Address start) {
    constexpr size_t kMostChecked = 1 << 14;
    if (checked_until_.size() == kMostChecked) checked_until_.clear();
    return checked_until_[{process.event.id, start}];
}

bool MovedCodeFinder::may_have_moved(const Tracker::Process& process, const Mapping* mapping,
                                     Nanoseconds time) {
    if (mapping == nullptr) return true;
    // Anonymous code is of interest only where it has taken the place of a binary's.
    if (mapping->is_anonymous()) return mapping->replaces_binary;
    if (mapping->is_copy || mapping->is_vdso()) return false;
    Nanoseconds& until = checked_until(process, mapping->start);
    if (time < until) return false;
    Nanoseconds now = monotonic_now();
    if (!maps_file(process.event.pid, mapping->start, mapping->end,
                   mapping->module->description.path))
        return true;
    until = now;
    return false;
}

bool MovedCodeFinder::rescan(Tracker::Process& process) {
    Nanoseconds now = monotonic_now();
    std::vector<MappedFile> files = scan_process(process.event.pid);
    if (!files.empty() && has_unread_changes_(process.event.pid)) return false;
    checked_until(process, kAllMappings) = now;
    bool has_added = false;
    bool has_replaced = false;
    for (const MappedFile& file : files) {
        if (is_side_file(file.path)) continue;
        AddressSpace::Agreement agreement = process.space.compare(file);
        // The earlier samples there can only have been in this code too.
        bool is_addition = agreement == AddressSpace::Agreement::kUnknown ||
                           (file.is_copy && agreement == AddressSpace::Agreement::kAnonymous);
        if (is_addition) tracker_.map(file, monotonic_now());
        has_added |= is_addition;
        has_replaced |= !is_addition && agreement != AddressSpace::Agreement::kSame;
    }
    // Nothing tells when that happened, so the earlier samples cannot trust it.
    if (has_replaced) tracker_.rescan_untrusted(process, files);
    return has_added || has_replaced;
}

bool MovedCodeFinder::correct(Tracker::Process& process, std::span<const Address> frames,
                              Nanoseconds time) {
    constexpr int kScanShare = 50;
    if (time < process.trusted_from || !process.started ||
        time < checked_until(process, kAllMappings))
        return false;
    bool needs_scan = false;
    for (const Mapping* mapping = nullptr; Address address : frames) {
        if (mapping != nullptr && mapping->contains(address)) continue;
        mapping = process.space.mapping_at(address);
        needs_scan = needs_scan || may_have_moved(process, mapping, time);
    }
    if (!needs_scan) return false;
    Nanoseconds start = monotonic_now();
    if (start < next_scan_) return false;
    if (rescan(process)) return true;
    // What a quiet second has left of the share can be used at once.
    next_scan_ = std::max(next_scan_, start - kSecond) + kScanShare * (monotonic_now() - start);
    return false;
}

}  // namespace sonde::tracking
