#include "in_process/signals/system_call.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <atomic>
#include <cerrno>

#include "base/units.hpp"

namespace sonde::in_process {
namespace {

constinit std::array<std::atomic<uint64_t>, CallSet::kSize / 64> forbidden_words{};
SONDE_STATIC_TLS const CallSet* own_forbidden = nullptr;

}  // namespace

CallSet forbidden_calls() noexcept {
    CallSet calls;
    for (size_t i = 0; i < calls.words.size(); i++) calls.words[i] = forbidden_words[i];
    return calls;
}

void forbid(const CallSet& calls) noexcept {
    for (size_t i = 0; i < calls.words.size(); i++) forbidden_words[i] |= calls.words[i];
}

void forbid_only(const CallSet& calls) noexcept { own_forbidden = &calls; }

bool may_call(long number) noexcept {
    if (own_forbidden != nullptr) return !own_forbidden->contains(number);
    return (forbidden_words[CallSet::word_of(number)] & CallSet::bit_of(number)) == 0;
}

long call_if_allowed(long number, const Arguments& arguments) noexcept {
    return may_call(number) ? enter_kernel(number, arguments) : -EPERM;
}

std::optional<uint64_t> soft_limit(int resource) noexcept {
    rlimit limit{};
    if (system_call(SYS_prlimit64, 0, resource, nullptr, &limit) != 0) return std::nullopt;
    return limit.rlim_cur;
}

void* map_anonymous(size_t size) noexcept {
    // MAP_STACK also keeps huge pages away, which would make the untouched parts resident.
    long start = system_call(SYS_mmap, nullptr, size, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (start < 0) return nullptr;
    if (size >= kMiB / 2) system_call(SYS_madvise, start, size, MADV_NOHUGEPAGE);
    return reinterpret_cast<void*>(start);  // NOLINT(performance-no-int-to-ptr)
}

bool is_readable(uint64_t address) noexcept {
    // The kernel copies the mask in before it rejects the operation.
    return address != 0 &&
           system_call(SYS_rt_sigprocmask, -1, address, nullptr, sizeof(uint64_t)) == -EINVAL;
}

}  // namespace sonde::in_process
