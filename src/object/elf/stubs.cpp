#include "object/elf/stubs.hpp"

#include "base/byte_reader.hpp"

namespace sonde::object {
namespace {

/// Every linker's stub holds one `jmp *SLOT(%rip)`.
std::vector<Stub> find_amd64_stubs(const Section& section, Bytes code) {
    std::vector<Stub> stubs;
    uint64_t stride = section.entry_size == 8 ? 8 : 16;
    for (uint64_t offset = 0; offset + stride <= code.size(); offset += stride) {
        Bytes stub = code.subspan(offset, stride);
        ByteReader jump(stub);
        jump.seek(as_text(stub).find("\xff\x25"));
        jump.take(2);
        auto distance = jump.read<int32_t>();
        uint64_t start = raw(section.range.start) + offset;
        if (jump.ok())
            stubs.push_back({{ImageAddress{start}, stride}, start + jump.position() + distance});
    }
    return stubs;
}

/// A stub is an optional `bti c`, `adrp x16, PAGE`, `ldr x17, [x16, OFFSET]`, and all up to `br
/// x17`.
std::vector<Stub> find_arm64_stubs(const Section& section, Bytes code) {
    constexpr uint32_t kLandingPad = 0xd503245f;
    constexpr uint32_t kJump = 0xd61f0220;
    std::vector<Stub> stubs;
    std::optional<Stub> open;
    uint32_t before_last = 0;
    uint32_t last = 0;
    for (ByteReader reader(code); reader.remaining() >= 4;) {
        uint64_t here = raw(section.range.start) + reader.position();
        auto word = reader.read<uint32_t>();
        if ((last & 0x9f00001f) == 0x90000010 && (word & 0xffc003ff) == 0xf9400211) {
            int64_t pages = int64_t{static_cast<int32_t>(last << 8) >> 13} * 4 + (last >> 29 & 3);
            open = {{ImageAddress{here - (before_last == kLandingPad ? 8 : 4)}, 0},
                    ((here - 4) / 4096 + pages) * 4096 + uint64_t{word >> 10 & 0xfff} * 8};
        } else if (word == kJump && open) {
            open->range.size = here + 4 - raw(open->range.start);
            stubs.push_back(*std::exchange(open, std::nullopt));
        }
        before_last = std::exchange(last, word);
    }
    return stubs;
}

}  // namespace

std::vector<Stub> find_stubs(Cpu cpu, const Section& section, Bytes code) {
    return cpu == Cpu::kArm64 ? find_arm64_stubs(section, code) : find_amd64_stubs(section, code);
}

}  // namespace sonde::object
