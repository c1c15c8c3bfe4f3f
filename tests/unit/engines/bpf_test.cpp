#include <gmock/gmock.h>
#include <linux/version.h>

#include "engines/bpf/requirements.hpp"

namespace sonde {
namespace {

using engines::bpf::check_kernel_version;

TEST(BpfRequirements, RefuseTheKernelsThatCanDeadlock) {
    for (uint32_t version : {KERNEL_VERSION(5, 15, 200), KERNEL_VERSION(6, 1, 36),
                             KERNEL_VERSION(6, 2, 16), KERNEL_VERSION(6, 3, 10), 0})
        EXPECT_FALSE(check_kernel_version(version)) << version;
    for (uint32_t version : {KERNEL_VERSION(6, 1, 37), KERNEL_VERSION(6, 1, 300),
                             KERNEL_VERSION(6, 3, 11), KERNEL_VERSION(7, 0, 0)})
        EXPECT_TRUE(check_kernel_version(version)) << version;
    EXPECT_THAT(check_kernel_version(KERNEL_VERSION(6, 1, 27)).error().message,
                testing::EndsWith("this is 6.1.27"));
}

}  // namespace
}  // namespace sonde
