#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include <climits>

#include "debugger/detour_code.hpp"

namespace sonde::debugger {
namespace {

/// Tells what kind of file one of a thread's descriptors refers to.
class Descriptor {
public:
    Descriptor(uint32_t tid, uint64_t number) : tid_(tid), number_(static_cast<int>(number)) {}

    /// /dev/zero, /dev/full, /dev/random or /dev/urandom.
    bool is_endless() const {
        struct stat file = status();
        unsigned device = minor(file.st_rdev);
        return S_ISCHR(file.st_mode) && major(file.st_rdev) == 1 &&
               (device == 5 || (device >= 7 && device <= 9));
    }
    /// Only a fatal signal cuts short a write to a regular file.
    bool can_cut_writes() const { return !S_ISREG(status().st_mode) && blocks(); }
    bool blocks() const {
        auto text = read_system_file(format("/proc/{}/fdinfo/{}", tid_, number_));
        std::string_view rest = text ? std::string_view(*text) : "";
        // The second line of fdinfo is "flags:" and an octal number.
        take_until(rest, '\n');
        take_word(rest);
        return (parse_number(take_word(rest), 8).value_or(O_NONBLOCK) & O_NONBLOCK) == 0;
    }
    /// On a datagram socket, a short read only means a small message.
    bool is_stream_socket() const {
        std::array<char, 32> name{};
        ::getxattr(link().c_str(), "system.sockprotoname", name.data(), name.size() - 1);
        std::string_view protocol = name.data();
        return protocol == "UNIX-STREAM" || protocol.find("TCP") != std::string_view::npos;
    }

private:
    std::string link() const { return format("/proc/{}/fd/{}", tid_, number_); }
    struct stat status() const {
        struct stat file{};
        ::stat(link().c_str(), &file);
        return file;
    }

    uint32_t tid_;
    int number_;
};

/// The arguments of the system call that transfers the bytes that the first call left.
struct Remainder {
    std::array<uint64_t, 5> arguments;
    /// For readv and writev: each buffer's address and size. They become the second argument.
    std::vector<std::array<uint64_t, 2>> buffers;
};

/// `count` and `buffer` are the indices of those arguments.
std::optional<Remainder> advanced(Remainder rest, uint64_t done, size_t count,
                                  std::optional<size_t> buffer) {
    if (done >= rest.arguments[count]) return std::nullopt;
    rest.arguments[count] -= done;
    if (buffer) rest.arguments[*buffer] += done;
    return rest;
}

std::optional<Remainder> advanced_buffers(uint32_t tid, Remainder rest, uint64_t done) {
    auto& buffers = rest.buffers;
    buffers.resize(std::min<uint64_t>(rest.arguments[2], IOV_MAX));
    if (!peek_memory(tid, rest.arguments[1], std::as_writable_bytes(std::span(buffers))))
        return std::nullopt;
    for (auto& [start, size] : buffers) {
        uint64_t moved = std::min(done, size);
        start += moved;
        size -= moved;
        done -= moved;
    }
    std::erase_if(buffers, [](const auto& buffer) { return buffer[1] == 0; });
    if (buffers.empty() || std::span(buffers).size_bytes() > Injection::kMostData)
        return std::nullopt;
    rest.arguments[2] = buffers.size();
    return rest;
}

/// Nothing unless the call has transferred fewer bytes than it would have without a signal.
std::optional<Remainder> remainder_of(uint32_t tid, const user_regs_struct& r) {
    // The kernel never moves more at once.
    constexpr uint64_t kLargestTransfer = 0x7ffff000;
    if (r.rax == 0 || r.rax >= kLargestTransfer) return std::nullopt;
    Remainder whole{{r.rdi, r.rsi, r.rdx, r.r10, r.r8}, {}};
    Descriptor file(tid, r.rdi);
    auto plain = advanced(whole, r.rax, 2, 1);
    auto only_if = [](bool holds, std::optional<Remainder> rest) {
        return holds ? std::move(rest) : std::nullopt;
    };
    switch (r.orig_rax) {
        case SYS_read:
        case SYS_pread64: return only_if(plain && file.is_endless(), plain);
        case SYS_write: return only_if(plain && file.can_cut_writes(), plain);
        case SYS_sendto:
            return only_if(plain && (r.r10 & MSG_DONTWAIT) == 0 && file.blocks(), plain);
        case SYS_recvfrom:
            return only_if(plain &&
                               (r.r10 & (MSG_WAITALL | MSG_DONTWAIT | MSG_PEEK)) == MSG_WAITALL &&
                               file.blocks() && file.is_stream_socket(),
                           plain);
        case SYS_readv:
            return file.is_endless() ? advanced_buffers(tid, whole, r.rax) : std::nullopt;
        case SYS_writev:
            return file.can_cut_writes() ? advanced_buffers(tid, whole, r.rax) : std::nullopt;
        case SYS_getrandom: return advanced(whole, r.rax, 1, 0);
        case SYS_sendfile: return only_if(file.blocks(), advanced(whole, r.rax, 3, std::nullopt));
        case SYS_copy_file_range: return advanced(whole, r.rax, 4, std::nullopt);
        default: return std::nullopt;
    }
}

bool send_on_detour(Tracee cut, Address place, Remainder rest) {
    const user_regs_struct& r = cut.registers();
    if (!detour::write_adding(cut.tid(), place, r)) return false;
    if (!rest.buffers.empty()) {
        rest.arguments[1] = place + detour::kCodeSize;
        poke_memory(cut.tid(), rest.arguments[1], std::as_bytes(std::span(rest.buffers)));
    }
    detour::enter(cut, place, static_cast<int64_t>(r.orig_rax), rest.arguments);
    return true;
}

}  // namespace

Position TransferRepair::on_stop(Tracee& tracee, bool is_our_doing) {
    const user_regs_struct& now = tracee.registers();
    uint32_t tid = tracee.tid();
    auto first_rest = [&] {
        return is_our_doing && tracee.is_64_bit() ? remainder_of(tid, now) : std::nullopt;
    };
    if (auto found = repairs_.find(tid); found != repairs_.end()) {
        auto& [place, cut] = found->second;
        if (now.rip - place < detour::kSize) {
            bool has_moved_more = now.rip == place + detour::kCallSize &&
                                  now.orig_rax == cut.registers().orig_rax &&
                                  static_cast<int64_t>(now.rax) > 0;
            Tracee further = cut;
            further.registers().rax += now.rax;
            auto rest = is_our_doing && has_moved_more ? remainder_of(tid, further.registers())
                                                       : std::nullopt;
            if (rest) {
                // Move the thread out of the detour while the detour is rewritten.
                further.store();
                send_on_detour(cut = further, place, *rest);
            }
            return cut.position();
        }
        // If the thread is deeper in its stack, or on another stack, it may be in a signal handler
        // that will return to the detour.
        constexpr uint64_t kSameStack = 64 * kKiB;
        bool has_left = now.rsp - cut.registers().rsp < kSameStack;
        if (!has_left && !first_rest()) return tracee.position();
        if (has_left) detour::erase(tid, place);
        repairs_.erase(found);
    }
    auto rest = first_rest();
    // Leave one free place for an Injection's detour.
    std::vector<Address> places = rest ? detour::find_places(tid, 2) : std::vector<Address>();
    if (rest && places.size() == 2 && send_on_detour(tracee, places[0], *rest))
        repairs_.emplace(tid, Repair{places[0], tracee});
    return tracee.position();
}

}  // namespace sonde::debugger
