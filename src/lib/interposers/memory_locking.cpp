// mlockall fails if all mappings together are over the limit on locked memory, which the library's
// alone are by default. So where that limit applies, only the host's are locked.
#include <linux/capability.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>

#include "heap/sampler.hpp"
#include "in_process/state/own_memory.hpp"
#include "lib/core/host/capabilities_linux.hpp"
#include "lib/core/host/host.hpp"
#include "lib/core/host/thread_creation.hpp"
#include "lib/interposers/functions.hpp"
#include "os/files/file.hpp"

namespace sonde::interposers {
namespace {

using in_process::system_call;

struct Range {
    Address start;
    Address end;

    auto operator<=>(const Range&) const = default;
};

struct Ownership {
    std::vector<Range> hosts;
    std::vector<Range> own;
};

/// The parts of `all` that are not in `own`. Both are sorted.
std::vector<Range> without(const std::vector<Range>& all, const std::vector<Range>& own) {
    std::vector<Range> rest;
    for (Range range : all) {
        for (Range hole : own) {
            if (hole.end <= range.start || hole.start >= range.end) continue;
            if (hole.start > range.start) rest.push_back({range.start, hole.start});
            range.start = hole.end;
        }
        if (range.start < range.end) rest.push_back(range);
    }
    return rest;
}

Result<Ownership> sort_out_mappings() {
    SONDE_ASSIGN(std::string listing, read_system_file("/proc/thread-self/maps"));
    const auto page = static_cast<Address>(::getpagesize());
    std::vector<Range> all;
    std::vector<Range> own;
    for (std::string_view rest = listing; !rest.empty();) {
        std::string_view line = take_until(rest, '\n');
        Address start = parse_number(take_until(line, '-'), 16).value_or(0);
        Address end = parse_number(take_word(line), 16).value_or(0);
        all.push_back({start, end});
        if (line.find("/libsonde") != std::string_view::npos || line.ends_with("[perf_event]"))
            own.push_back({start, end});
        // A guard page bounds a stack below. Above, the kernel may have merged it with other
        // memory.
        for (Address frame : lib::first_frames) {
            if (frame >= start && frame < end) own.push_back({start, frame / page * page});
        }
    }
    in_process::for_each_own_mapping(
        [&](Address start, Address end) { own.push_back({start, end}); });
    std::ranges::sort(own);
    return Ownership{without(all, own), own};
}

/// As mlockall, with an error number as the result.
int lock_hosts_memory(int flags, uint64_t limit) {
    bool is_locked = next().mlockall(flags) == 0;
    if (!is_locked && errno != ENOMEM) return errno;
    auto mappings = sort_out_mappings();
    if (!mappings) return is_locked ? 0 : ENOMEM;
    if (!is_locked) {
        uint64_t size = 0;
        for (auto [start, end] : mappings->hosts) size += end - start;
        if (size > limit) return ENOMEM;
        // Like mlockall, this passes over what cannot be locked or faulted in.
        for (auto [start, end] : mappings->hosts)
            system_call(SYS_mlock2, start, end - start, flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0);
        if ((flags & MCL_FUTURE) != 0 && next().mlockall(flags & ~MCL_CURRENT) != 0) return errno;
    }
    if ((flags & MCL_FUTURE) != 0) in_process::unlock_future_own_mappings();
    for (auto [start, end] : mappings->own) system_call(SYS_munlock, start, end - start);
    return 0;
}

}  // namespace

int entry::mlockall(int flags) noexcept {
    uint64_t limit = in_process::soft_limit(RLIMIT_MEMLOCK).value_or(RLIM_INFINITY);
    if (limit == RLIM_INFINITY || !in_process::may_call(SYS_openat) ||
        (lib::Capabilities::of(0).effective & uint64_t{1} << CAP_IPC_LOCK) != 0)
        return next().mlockall(flags);
    int error = ENOMEM;
    try {
        lib::host::Uninterrupted uninterrupted;
        heap::Ignoring own;
        error = lock_hosts_memory(flags, limit);
    } catch (const std::exception&) {
        error = ENOMEM;
    }
    if (error != 0) errno = error;
    return error != 0 ? -1 : 0;
}

}  // namespace sonde::interposers
