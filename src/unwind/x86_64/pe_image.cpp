#include "unwind/x86_64/pe_image.hpp"

#include "base/byte_reader.hpp"
#include "object/symbol_table.hpp"
#include "unwind/x86_64/arch.hpp"

namespace sonde::unwind {
namespace {

using Basis = Recipe::Basis;

constexpr int64_t kWord = 8;
constexpr uint8_t kChained = 4 << 3;
/// From the numbers in instructions and unwind codes.
constexpr std::array<uint8_t, 16> kDwarfNumbers{0, 2, 1,  3,  7,  6,  4,  5,
                                                8, 9, 10, 11, 12, 13, 14, 15};

enum UnwindCode : uint8_t {
    kPush = 0,
    kAllocateLarge = 1,
    kAllocateSmall = 2,
    kSetFrame = 3,
    kSave = 4,
    kSaveFar = 5,
    kEpilogue = 6,
    kSpare = 7,
    kSaveVector = 8,
    kSaveVectorFar = 9,
    kMachineFrame = 10,
};

/// Undoes a function's work on the stack, from the innermost step outwards. Places count upwards
/// from the stack pointer as the prologue has left it.
class Unwinding {
public:
    void pop(unsigned number) {
        saves_[number] = {true, false, top_};
        top_ += kWord;
    }

    /// Takes one unwind code. One that has not been executed yet is only passed over.
    bool undo(ByteReader& codes, uint64_t executed, uint8_t frame) {
        auto [offset, both] = codes.read<std::array<uint8_t, 2>>();
        unsigned operation = both & 15U;
        unsigned info = both >> 4U;
        bool is_far = operation == kSaveFar || operation == kSpare || operation == kSaveVectorFar ||
                      (operation == kAllocateLarge && info != 0);
        bool is_near =
            operation == kAllocateLarge || operation == kSave || operation == kSaveVector;
        int64_t amount = is_far    ? int64_t{codes.read<uint32_t>()}
                         : is_near ? codes.read<uint16_t>() * kWord
                                   : 0;
        if (operation > kMachineFrame || !codes.ok()) return false;
        if (offset > executed) return true;
        if (operation == kPush) pop(info);
        if (operation == kAllocateLarge) top_ += amount;
        if (operation == kAllocateSmall) top_ += (info + 1) * kWord;
        if (operation == kSave || operation == kSaveFar) saves_[info] = {true, true, amount};
        if (operation == kSetFrame) {
            frame_register_ = kDwarfNumbers[frame & 15];
            frame_base_ = top_;
            register_place_ = top_ + (frame >> 4) * 2 * kWord;
        }
        if (operation == kMachineFrame) {
            top_ += info * kWord;
            is_interrupted_ = true;
        }
        return true;
    }

    /// The return address is next.
    std::optional<Rule> rule() const {
        int64_t cfa = top_ + kWord;
        Rule rule{.cfa = Rule::Cfa::kRegister,
                  .cfa_register = frame_register_,
                  .return_register = Amd64::kRoles.instruction_pointer,
                  .signal_frame = is_interrupted_,
                  .cfa_value = static_cast<int32_t>(cfa - register_place_)};
        bool fits = cfa <= Location::kMaxValue;
        auto at = [&](int64_t place) {
            fits = fits && place <= Location::kMaxValue;
            return Location(Location::Kind::kAtOffset,
                            fits ? static_cast<int32_t>(place - cfa) : 0);
        };
        for (size_t number = 0; number < saves_.size(); number++) {
            Save save = saves_[number];
            if (save.is_saved)
                rule.registers[kDwarfNumbers[number]] =
                    at(save.place + (save.is_in_frame ? frame_base_ : 0));
        }
        rule.registers[rule.return_register] = at(top_);
        // The CPU has pushed the address, a segment, the flags and the stack pointer.
        if (is_interrupted_) rule.registers[Amd64::kRoles.stack_pointer] = at(top_ + 3 * kWord);
        return fits ? std::optional(rule) : std::nullopt;
    }

private:
    struct Save {
        bool is_saved = false;
        /// Its place counts from `frame_base_`, which may not be known yet.
        bool is_in_frame = false;
        int64_t place = 0;
    };
    std::array<Save, kDwarfNumbers.size()> saves_{};
    int64_t top_ = 0;
    int64_t frame_base_ = 0;
    /// The register that the caller's frame is found from, and the place that it points to.
    uint8_t frame_register_ = Amd64::kRoles.stack_pointer;
    int64_t register_place_ = 0;
    bool is_interrupted_ = false;
};

}  // namespace

PeImage::PeImage(const object::Pe& file, bool has_roots) : file_(file) {
    object::SymbolTable functions;
    if (has_roots) file.add_symbols(functions);
    for (const object::Symbol& function : functions.symbols()) {
        if (function.name == "RtlUserThreadStart" || function.name == "LdrInitializeThunk")
            roots_.push_back(function.range);
    }
    Buffer table =
        file.cpu() == journal::Cpu::kAmd64 ? file.read_or_empty(file.tables().functions) : Buffer();
    for (ByteReader reader(table); reader.remaining() >= sizeof(Entry);)
        entries_.push_back(reader.read<Entry>());
    std::ranges::sort(entries_, {}, &Entry::start);
}

Buffer PeImage::read(uint64_t address, uint64_t size) const {
    return file_.read_or_empty({ImageAddress{address}, size});
}

std::optional<ImageRange> PeImage::function_at(ImageAddress address) {
    const Entry* entry = entry_at(raw(address));
    if (entry == nullptr) return std::nullopt;
    return ImageRange{ImageAddress{entry->start}, entry->end - entry->start};
}

const PeImage::Entry* PeImage::entry_at(uint64_t address) const {
    auto next = std::ranges::upper_bound(entries_, address, {},
                                         [](const Entry& entry) { return uint64_t{entry.start}; });
    return next != entries_.begin() && address < (next - 1)->end ? &*(next - 1) : nullptr;
}

std::optional<Rule> PeImage::undo_prologue(Entry entry, uint64_t address) const {
    constexpr int kLongestChain = 32;
    constexpr uint64_t kLargestInfo = 4 + 256 * 2 + sizeof(Entry);
    Unwinding unwinding;
    uint64_t executed = address - entry.start;
    // The entries that one is chained to describe code that has been run in full.
    for (int link = 0; link < kLongestChain; link++, executed = UINT64_MAX) {
        Buffer bytes = read(entry.info & ~1U, kLargestInfo);
        ByteReader reader(bytes);
        // An odd address is that of another entry.
        if ((entry.info & 1) == 0) {
            auto [flags, prologue_size, count, frame] = reader.read<std::array<uint8_t, 4>>();
            if (unsigned version = flags & 7U; version != 1 && version != 2) return std::nullopt;
            for (ByteReader codes(reader.take(2 * count)); !codes.done();) {
                if (!unwinding.undo(codes, executed >= prologue_size ? UINT64_MAX : executed,
                                    frame))
                    return std::nullopt;
            }
            if (!reader.ok()) return std::nullopt;
            if ((flags & kChained) == 0) return unwinding.rule();
            reader.take(count % 2 * 2);
        }
        entry = reader.read<Entry>();
        if (!reader.ok()) return std::nullopt;
    }
    return std::nullopt;
}

bool PeImage::starts_function(uint64_t address) const {
    const Entry* entry = entry_at(address);
    if (entry == nullptr) return true;
    // A function's cold part has an entry too, which starts with a frame in place.
    return entry->start == address && undo_prologue(*entry, address) == Unwinding().rule();
}

std::optional<Rule> PeImage::finish_epilogue(uint64_t address) const {
    // Up to its first pop, an epilogue leaves the frame as the tables describe it.
    constexpr uint64_t kLongestEpilogue = 40;
    Buffer code = read(address, kLongestEpilogue);
    Unwinding unwinding;
    ByteReader reader(code);
    for (bool has_popped = false;; has_popped = true) {
        auto opcode = reader.read<uint8_t>();
        if (opcode == 0xf2 || opcode == 0xf3) opcode = reader.read<uint8_t>();  // bnd, rep
        unsigned rex = (opcode & 0xf0) == 0x40 ? std::exchange(opcode, reader.read<uint8_t>()) : 0;
        if ((opcode & 0xf8) == 0x58) {
            unwinding.pop((opcode & 7U) | (rex & 1) << 3);
            continue;
        }
        bool leaves = opcode == 0xc3 || opcode == 0xc2;
        if (opcode == 0xe9 || opcode == 0xeb) {
            int64_t distance = opcode == 0xe9 ? reader.read<int32_t>() : reader.read<int8_t>();
            leaves = has_popped ||
                     starts_function(address + reader.position() + static_cast<uint64_t>(distance));
        } else if (opcode == 0xff) {
            // Compilers mark an indirect tail call with REX.W, which a switch's jump lacks.
            auto operand = reader.read<uint8_t>();
            leaves = (operand & 0x38) == 0x20 && (has_popped || (rex & 8) != 0 || operand == 0x25);
        }
        return leaves && reader.ok() ? unwinding.rule() : std::nullopt;
    }
}

Recipe PeImage::find(ImageAddress address, bool interrupted) {
    constexpr size_t kMostKnown = 1 << 14;
    if (known_.size() == kMostKnown) known_.clear();
    auto [entry, is_new] = known_.try_emplace({address, interrupted});
    if (is_new) entry->second = work_out(address, interrupted);
    return entry->second;
}

Recipe PeImage::work_out(ImageAddress address, bool interrupted) const {
    if (std::ranges::any_of(roots_, [&](ImageRange root) { return root.contains(address); }))
        return Amd64::root();
    const Entry* entry = entry_at(raw(address));
    if (entry == nullptr) {
        // Only a function that calls nothing and leaves the stack alone may go without an entry.
        bool is_leaf = interrupted && file_.code_section_at(address) != nullptr &&
                       file_.cpu() == journal::Cpu::kAmd64;
        return is_leaf ? Recipe{Basis::kInstructions, *Unwinding().rule()} : Recipe{Basis::kNone};
    }
    std::optional<Rule> rule = interrupted ? finish_epilogue(raw(address)) : std::nullopt;
    if (!rule) rule = undo_prologue(*entry, raw(address));
    return {Basis::kTable, rule.value_or(Rule{})};
}

}  // namespace sonde::unwind
