#include "os/process/container.hpp"
#include "support.hpp"

namespace sonde::test {
namespace {

TEST(Container, TheInnermostIdOfAnyRuntime) {
    std::string id = "0123456789ab" + std::string(52, 'c');
    std::string outer = "5:cpu:/docker/" + std::string(64, 'd') + "/docker/";
    for (const std::string& groups :
         {"0::/system.slice/docker-" + id + ".scope\n", outer + id,
          "0::/kubepods.slice/kubepods-pod1f_2a.slice/cri-containerd-" + id + ".scope\n"})
        EXPECT_EQ(os::find_container_id(groups), "0123456789ab") << groups;
    EXPECT_EQ(os::find_container_id("0::/user.slice/session-3.scope\n0::/" + id + "0"), "");
}

}  // namespace
}  // namespace sonde::test
