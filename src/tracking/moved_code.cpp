#include "tracking/moved_code.hpp"

#include "os/clock.hpp"
#include "tracking/system.hpp"

namespace sonde::tracking {

bool MovedCodeFinder::may_have_moved(const Tracker::Process& process, Address address,
                                     Nanoseconds time) {
    constexpr size_t kMostChecked = 1 << 14;
    const Mapping* mapping = process.space.mapping_at(address);
    // Anonymous code is of interest only where it has taken the place of a binary's.
    if (mapping != nullptr && (mapping->is_anonymous() ? !mapping->replaces_binary
                                                       : mapping->is_copy || mapping->is_vdso()))
        return false;
    if (checked_until_.size() == kMostChecked) checked_until_.clear();
    Nanoseconds& until =
        checked_until_[{process.event.id, mapping != nullptr ? mapping->start : 0}];
    if (time < until) return false;
    until = monotonic_now();
    return mapping == nullptr || mapping->is_anonymous() ||
           !maps_file(process.event.pid, mapping->start, mapping->end,
                      mapping->module->description.path);
}

bool MovedCodeFinder::rescan(Tracker::Process& process) {
    std::vector<MappedFile> files = scan_process(process.event.pid);
    if (files.empty() || has_unread_changes_()) return false;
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
    if (time < process.trusted_from || !process.started) return false;
    bool needs_scan = false;
    for (const Mapping* last = nullptr; Address address : frames) {
        if (last != nullptr && last->contains(address)) continue;
        last = process.space.mapping_at(address);
        needs_scan |= may_have_moved(process, address, time);
    }
    Nanoseconds start = needs_scan ? monotonic_now() : 0;
    if (!needs_scan || start < next_scan_) return false;
    if (rescan(process)) return true;
    next_scan_ = start + kScanShare * (monotonic_now() - start);
    return false;
}

}  // namespace sonde::tracking
