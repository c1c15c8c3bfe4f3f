#include "debugger/detour_code.hpp"

#include <elf.h>
#include <unistd.h>

#include <algorithm>

#include "base/byte_reader.hpp"
#include "base/byte_writer.hpp"

namespace sonde::debugger::detour {
namespace {

using namespace std::string_view_literals;

struct Gap {
    Address start = 0;
    Address end = 0;
};

template <class Plain>
std::optional<Plain> peek_value(uint32_t tid, Address address) {
    Plain value{};
    bool is_read = peek_memory(tid, address, std::as_writable_bytes(std::span(&value, 1)));
    return is_read ? std::optional(value) : std::nullopt;
}

Gap rest_of_page(Address used_until) {
    auto page = static_cast<uint64_t>(::getpagesize());
    return {used_until, (used_until + page - 1) / page * page};
}

/// The unused rest of the last code page of the binary whose ELF header is at `base`.
std::optional<Gap> gap_in_binary(uint32_t tid, Address base, bool is_vdso) {
    constexpr size_t kMostSegments = 32;
    auto header = peek_value<Elf64_Ehdr>(tid, base);
    if (!header || std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0) return std::nullopt;
    std::optional<Address> bias;
    for (size_t i = 0; i < std::min<size_t>(header->e_phnum, kMostSegments); i++) {
        auto segment = peek_value<Elf64_Phdr>(tid, base + header->e_phoff + i * sizeof(Elf64_Phdr));
        if (!segment || segment->p_type != PT_LOAD) continue;
        if (!bias) bias = base - (segment->p_vaddr - segment->p_offset);
        if ((segment->p_flags & (PF_X | PF_W)) != PF_X) continue;
        Address end = *bias + segment->p_vaddr + segment->p_memsz;
        // The vDSO is a whole file, which ends with its section headers.
        Address file_end = base + header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
        return rest_of_page(is_vdso ? std::max(end, file_end) : end);
    }
    return std::nullopt;
}

/// Appends code that restores the registers that a system call and its arguments clobber, and jumps
/// back. Then writes the whole detour to `place`.
bool finish_and_write(uint32_t tid, Address place, Buffer code, const user_regs_struct& r) {
    // movabs, for rdi, rsi, rdx, r10, r8, rcx and r11.
    for (auto [opcode, value] :
         std::initializer_list<std::pair<std::string_view, uint64_t>>{{"\x48\xbf", r.rdi},
                                                                      {"\x48\xbe", r.rsi},
                                                                      {"\x48\xba", r.rdx},
                                                                      {"\x49\xba", r.r10},
                                                                      {"\x49\xb8", r.r8},
                                                                      {"\x48\xb9", r.rcx},
                                                                      {"\x49\xbb", r.r11}}) {
        append(code, as_bytes(opcode));
        append_fixed(code, value);
    }
    append(code, as_bytes("\xff\x25\0\0\0\0"sv));  // jmp *0(%rip)
    append_fixed(code, uint64_t{r.rip});
    return poke_memory(tid, place, std::as_bytes(std::span(code)));
}

}  // namespace

std::vector<Address> find_places(uint32_t tid, size_t count) {
    auto text = read_system_file(format("/proc/{}/auxv", tid));
    std::map<uint64_t, Address> given;
    for (ByteReader reader(as_bytes(text ? std::string_view(*text) : ""));
         reader.remaining() != 0;) {
        auto entry = reader.read<Elf64_auxv_t>();
        if (!reader.ok()) break;
        given[entry.a_type] = entry.a_un.a_val;
    }
    std::vector<Address> places;
    // The vDSO, the loader and the executable are never unmapped. The executable's ELF header comes
    // just before its program headers.
    for (Address base :
         {given[AT_SYSINFO_EHDR], given[AT_BASE], given[AT_PHDR] - sizeof(Elf64_Ehdr)}) {
        if (places.size() == count) break;
        Gap gap = gap_in_binary(tid, base, base == given[AT_SYSINFO_EHDR]).value_or(Gap{});
        for (; gap.end - gap.start >= kSize && places.size() < count; gap.end -= kSize) {
            // A place that is not all zeros may hold an earlier recorder's detour, which a thread
            // may still be running.
            using Content = std::array<uint8_t, kSize>;
            if (peek_value<Content>(tid, gap.end - kSize) == Content{})
                places.push_back(gap.end - kSize);
        }
    }
    return places;
}

void erase(uint32_t tid, Address place) { poke_memory(tid, place, std::array<std::byte, kSize>{}); }

bool write_restoring(uint32_t tid, Address place, const user_regs_struct& registers,
                     uint64_t word) {
    // None of these instructions changes the flags.
    Buffer code;
    append(code, as_bytes("\x0f\x05\x48\xb8"sv));  // syscall; movabs $word, %rax
    append_fixed(code, word);
    append(code, as_bytes("\x48\x89\x44\x24\xf8\x48\xb8"sv));  // mov %rax, -8(%rsp); movabs
    append_fixed(code, uint64_t{registers.rax});
    return finish_and_write(tid, place, std::move(code), registers);
}

bool write_adding(uint32_t tid, Address place, const user_regs_struct& registers) {
    // syscall; test %rax, %rax; jns 1f; xor %eax, %eax; 1: add $count, %rax
    Buffer code;
    append(code, as_bytes("\x0f\x05\x48\x85\xc0\x79\x02\x31\xc0\x48\x05"sv));
    append_fixed(code, static_cast<uint32_t>(registers.rax));
    return finish_and_write(tid, place, std::move(code), registers);
}

void enter(Tracee tracee, Address place, int64_t number, const std::array<uint64_t, 5>& arguments) {
    user_regs_struct& r = tracee.registers();
    std::tie(r.rdi, r.rsi, r.rdx, r.r10, r.r8) = std::tuple_cat(arguments);
    r.rax = static_cast<uint64_t>(number);
    // The kernel must not restart the call that the thread was in.
    r.orig_rax = UINT64_MAX;
    r.rip = place;
    tracee.store();
}

}  // namespace sonde::debugger::detour
