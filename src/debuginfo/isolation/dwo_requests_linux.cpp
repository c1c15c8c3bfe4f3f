#include <sys/socket.h>
#include <unistd.h>

#include <climits>
#include <cstring>

#include "debuginfo/isolation/dwo_requests.hpp"
#include "object/elf/elf.hpp"

namespace sonde::debuginfo {
namespace {

int socket_to_parent = -1;

/// One byte, and space for a descriptor.
struct DwoAnswer {
    DwoAnswer() = default;
    DwoAnswer(const DwoAnswer&) = delete;
    DwoAnswer& operator=(const DwoAnswer&) = delete;

    char byte = 0;
    iovec data{&byte, 1};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
    msghdr message{.msg_iov = &data,
                   .msg_iovlen = 1,
                   .msg_control = control.data(),
                   .msg_controllen = control.size()};
};

}  // namespace

void send_dwo_requests_to(int socket) { socket_to_parent = socket; }

std::optional<File> request_dwo_file(const std::string& path) {
    DwoAnswer answer;
    if (path.empty() || ::write(socket_to_parent, path.data(), path.size()) < 0 ||
        ::recvmsg(socket_to_parent, &answer.message, 0) <= 0)
        return std::nullopt;
    const cmsghdr* header = CMSG_FIRSTHDR(&answer.message);
    if (header == nullptr) return std::nullopt;
    int descriptor = -1;
    std::memcpy(&descriptor, CMSG_DATA(header), sizeof descriptor);
    return File(Handle(descriptor), path);
}

bool answer_dwo_request(int socket) {
    std::array<char, PATH_MAX> path{};
    if (::recv(socket, path.data(), path.size() - 1, MSG_DONTWAIT) <= 0) return false;
    // The child may have been taken over, so it gets no other kind of file.
    auto elf = object::Elf::open_isolated(path.data());
    DwoAnswer answer;
    if (elf && elf->section(".debug_info.dwo") != nullptr) {
        int descriptor = elf->source().file()->descriptor();
        cmsghdr* header = CMSG_FIRSTHDR(&answer.message);
        *header = {CMSG_LEN(sizeof descriptor), SOL_SOCKET, SCM_RIGHTS};
        std::memcpy(CMSG_DATA(header), &descriptor, sizeof descriptor);
    } else {
        answer.message.msg_controllen = 0;
    }
    return ::sendmsg(socket, &answer.message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

}  // namespace sonde::debuginfo
