// Runs the entry point of a Windows DLL that needs no library, one instruction at a time. At each,
// it unwinds, and compares the result with the calls that it has seen. Prints the number of steps,
// the deepest stack, and each address whose stack was wrong.
#include <sys/mman.h>
#include <ucontext.h>

#include <csignal>
#include <iostream>
#include <set>

#include "base/byte_reader.hpp"
#include "unwind/walker.hpp"
#include "unwind/x86_64/arch.hpp"
#include "unwind/x86_64/pe_image.hpp"

using namespace sonde;

namespace {

constexpr greg_t kTrapFlag = 0x100;
constexpr uint64_t kImageSize = 16 * kMiB;

struct OwnStack {
    static bool read(Address address, uint64_t& word) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        std::memcpy(&word, reinterpret_cast<void*>(address), sizeof word);
        return true;
    }
};

struct Run {
    Address base;
    unwind::PeImage image;
    unwind::RuleCache cache;
    /// Where each return address lies.
    std::vector<Address> slots;
    Address last_ip = 0;
    Address last_sp = 0;
    uint64_t steps = 0;
    size_t deepest = 0;
    std::set<Address> wrong;

    unwind::Recipe find(Address address, bool interrupted) {
        return address - base < kImageSize ? image.find(ImageAddress{address - base}, interrupted)
                                           : unwind::Amd64::root();
    }
    static uint64_t version() { return 1; }
};
Run* run = nullptr;

void on_step(int /*signal*/, siginfo_t* /*info*/, void* context) {
    constexpr std::array kByDwarfNumber{REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                        REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                        REG_R12, REG_R13, REG_R14, REG_R15};
    greg_t* machine = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
    unwind::Registers registers;
    for (size_t i = 0; i < kByDwarfNumber.size(); i++) registers.set(i, machine[kByDwarfNumber[i]]);
    Address ip = registers.instruction = machine[REG_RIP];
    Address sp = machine[REG_RSP];
    bool is_inside = ip - run->base < kImageSize;
    machine[REG_EFL] =
        is_inside || run->steps == 0 ? machine[REG_EFL] | kTrapFlag : machine[REG_EFL] & ~kTrapFlag;
    uint64_t top = 0;
    OwnStack::read(sp, top);
    constexpr uint64_t kLongestInstruction = 15;
    if (is_inside && sp == run->last_sp - 8 && top - run->last_ip <= kLongestInstruction &&
        ip - run->last_ip > 2)
        run->slots.push_back(sp);
    while (!run->slots.empty() && run->slots.back() < sp) run->slots.pop_back();
    run->last_ip = ip;
    run->last_sp = sp;
    if (!is_inside) return;

    std::vector<Address> expected{ip};
    for (size_t i = run->slots.size(); i-- > 0;) {
        OwnStack::read(run->slots[i], top);
        expected.push_back(top - 1);
    }
    std::vector<Address> frames(64);
    unwind::Walk walk =
        unwind::walk<unwind::Amd64>(registers, OwnStack{}, *run, run->cache, frames);
    frames.resize(walk.frame_count);
    if (frames != expected || walk.end != journal::WalkEnd::kRoot)
        run->wrong.insert(ip - run->base);
    run->steps++;
    run->deepest = std::max(run->deepest, expected.size());
}

}  // namespace

int main(int argc, char** argv) {
    auto source = object::Source::open(argc == 2 ? argv[1] : "");
    auto file = source ? object::Pe::parse(*source) : std::nullopt;
    if (!file) return 2;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    auto* base = reinterpret_cast<void*>(file->image_base());
    auto* memory =
        static_cast<uint8_t*>(mmap(base, kImageSize, PROT_READ | PROT_WRITE | PROT_EXEC,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0));
    if (memory == MAP_FAILED) return 2;
    for (const object::Segment& segment : file->segments())
        std::ranges::copy((*source)->read_some(raw(segment.offset), segment.range.size),
                          memory + raw(segment.range.start));
    auto word_at = [&](uint64_t offset) {
        return ByteReader((*source)->read_some(offset, 4)).read<uint32_t>();
    };
    using Entry = int(__attribute__((ms_abi))*)();
    auto entry = reinterpret_cast<Entry>(memory + word_at(word_at(60) + 40));

    run = new Run{file->image_base(), unwind::PeImage(*file)};
    struct sigaction action{};
    action.sa_sigaction = on_step;
    action.sa_flags = SA_SIGINFO;
    if (sigaction(SIGTRAP, &action, nullptr) != 0 || raise(SIGTRAP) != 0) return 2;
    entry();
    std::cout << run->steps << ' ' << run->deepest << std::hex;
    for (Address address : run->wrong) std::cout << ' ' << address;
    std::cout << '\n';
}
