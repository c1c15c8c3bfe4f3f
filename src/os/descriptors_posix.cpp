#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "os/posix.hpp"

namespace sonde::posix {
namespace {

#if defined(__APPLE__)
constexpr bool kSharesDescriptors = true;
#else
constexpr bool kSharesDescriptors = false;
#endif

}  // namespace

int keep_from_host(int descriptor) {
    // A host that closes all descriptors would soon open a file of its own under a low number, and
    // we would write into that.
    constexpr rlim_t kUsualLimit = 1024;
    rlimit limit{};
    if (descriptor < 0 || !kSharesDescriptors || ::getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return descriptor;
    auto high = static_cast<int>(std::min(limit.rlim_cur, kUsualLimit) * 3 / 4);
    int moved = descriptor < high ? ::fcntl(descriptor, F_DUPFD_CLOEXEC, high) : -1;
    if (moved < 0) return descriptor;
    ::close(descriptor);
    return moved;
}

}  // namespace sonde::posix
