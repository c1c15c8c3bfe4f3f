// Signal-safe: no lock, allocation or system call.
#include "unwind/x86_64/flow.hpp"

#include <utility>

#include "unwind/agenda.hpp"
#include "unwind/x86_64/arch.hpp"
#include "unwind/x86_64/frame_state.hpp"

namespace sonde::unwind::x86_64 {
namespace {

/// Decodes instructions, and reads the code in pieces.
class Decoder {
public:
    explicit Decoder(const CodeReader& code) noexcept : code_(code) {}

    std::optional<Instruction> at(uint64_t address) noexcept {
        uint64_t offset = address - start_;
        bool is_held = offset < held_.size() && (held_.size() < buffer_.size() ||
                                                 offset + Instruction::kLongest <= held_.size());
        if (!is_held) {
            held_ = code_.read(ImageAddress{start_ = address}, buffer_);
            offset = 0;
        }
        return Instruction::decode(held_.subspan(offset));
    }

private:
    const CodeReader& code_;
    uint64_t start_ = 0;
    Bytes held_;
    std::array<uint8_t, 2 * kKiB> buffer_;
};

struct Path {
    uint64_t address = 0;
    FrameState state;
    /// It got to `address` by returning from a call.
    bool follows_call = false;
    /// For the calls that it has passed outside the known function, bit 0 is set if one was made at
    /// an even number of words from the first stack pointer, and bit 1 for an odd number.
    uint8_t call_alignments = 0;

    uint8_t alignment() const noexcept { return state.stack_pointer().offset % 16 == 0 ? 1 : 2; }
};

/// Visits the instructions on all paths from one place, within fixed limits of time and memory.
class Explorer {
public:
    /// A path ends where it runs off the end of `function`. If `is_confined`, none jumps out of it.
    Explorer(const CodeReader& code, ImageRange function, bool is_confined) noexcept
        : decoder_(code), function_(function), is_confined_(is_confined) {}

    void begin_at(uint64_t address) noexcept { agenda_.add({address}, false); }
    void begin_after_call(uint64_t address) noexcept { return_from_call({address}); }

    /// `visit` gets the path that has led to each instruction, and returns whether to go on.
    template <class Visit>
    void run(Visit visit) noexcept {
        while (auto path = agenda_.take()) {
            if (!admit(*path)) continue;
            for (bool goes_on = true; goes_on;) {
                auto code = decoder_.at(path->address);
                if (!code) break;
                if (steps_++ == kMostSteps || !visit(*path, *code)) return;
                goes_on = advance(*path, *code);
            }
        }
    }

private:
    static constexpr int kMostSteps = 8192;
    static constexpr size_t kMostStarts = 384;

    /// An address at which a path has started, and the stack pointer there.
    struct Start {
        uint32_t address = 0;
        Place stack_pointer;
    };

    bool is_inside(uint64_t address) const noexcept {
        return function_.contains(ImageAddress{address});
    }
    bool is_past_end(uint64_t address) const noexcept {
        return is_inside(address - 1) && !is_inside(address);
    }

    /// Null if the table is full.
    Start* start_at(uint64_t address) noexcept {
        auto key = static_cast<uint32_t>(address);
        for (size_t probe = 0; probe < kMostStarts; probe++) {
            Start& start = starts_[(key + probe) % kMostStarts];
            if (start.stack_pointer == Place{} || start.address == key) return &start;
        }
        return nullptr;
    }

    /// Whether the path can tell anything new.
    bool is_new(const Path& path, const Start* start) const noexcept {
        if (start == nullptr) return false;
        if (start->stack_pointer == Place{}) return true;
        // A call that disagrees with a jump to the same place is one that never returns.
        return start->stack_pointer.is_known() && !path.follows_call &&
               start->stack_pointer != path.state.stack_pointer();
    }

    bool admit(Path& path) noexcept {
        Start* start = start_at(path.address);
        if (!is_new(path, start)) return false;
        if (start->stack_pointer != Place{}) path.state.forget_stack_pointer();
        *start = {static_cast<uint32_t>(path.address), path.state.stack_pointer()};
        return true;
    }

    void branch(Path path, uint64_t target) noexcept {
        path.address = target;
        path.follows_call = false;
        if ((!is_confined_ || is_inside(target)) && is_new(path, start_at(target)))
            agenda_.add(path, false);
    }

    void return_from_call(Path path) noexcept {
        if (!is_inside(path.address - 1) &&
            path.state.stack_pointer().base == Place::Base::kStackPointer)
            path.call_alignments |= path.alignment();
        path.follows_call = true;
        if (!is_past_end(path.address)) agenda_.add(path, true);
    }

    /// Returns whether the path goes straight on.
    bool advance(Path& path, const Instruction& code) noexcept {
        path.state.execute(code);
        path.address += code.size;
        // Padding may lie between a call that never returns and the next target of a jump.
        if (code.is_call() || (code.is_padding() && path.follows_call)) {
            return_from_call(path);
            return false;
        }
        path.follows_call = false;
        if (auto distance = code.distance())
            branch(path, path.address + static_cast<uint64_t>(*distance));
        return !code.ends_path() && !is_past_end(path.address);
    }

    Decoder decoder_;
    ImageRange function_;
    bool is_confined_;
    int steps_ = 0;
    Agenda<Path, 64> agenda_;
    std::array<Start, kMostStarts> starts_{};
};

}  // namespace

std::optional<Rule> follow_from_entry(const Site& site, ImageRange function) noexcept {
    if (!function.contains(site.address)) return std::nullopt;
    Explorer explorer(site.code, function, true);
    explorer.begin_at(raw(function.start));
    std::optional<Rule> found;
    explorer.run([&](const Path& path, const Instruction& code) {
        uint64_t address = site.interrupted ? path.address : path.address + code.size - 1;
        if (address != raw(site.address)) return true;
        auto rule = path.state.rule_at_end();
        bool agrees = rule && (!found || (found->cfa_register == rule->cfa_register &&
                                          found->cfa_value == rule->cfa_value));
        if (!agrees || !found) found = agrees ? rule : std::nullopt;
        // Another path could only show that the stack pointer varies.
        return agrees && found->cfa_register == Amd64::kRoles.stack_pointer;
    });
    return found;
}

std::optional<Rule> follow_to_return(const Site& site, ImageRange function) noexcept {
    Explorer explorer(site.code, function, false);
    site.interrupted ? explorer.begin_at(raw(site.address))
                     : explorer.begin_after_call(raw(site.address) + 1);
    std::optional<Rule> found;
    bool leaves_frame = false;
    explorer.run([&](const Path& path, const Instruction& code) {
        leaves_frame |= path.state.has_left_frame();
        if (!code.is_return() && !code.is_jump_to_import()) return true;
        // The stack is aligned at a call, and is a word off at a return. If both look alike, the
        // call never returns, and the path has run on into the next function.
        if (path.state.stack_pointer().base == Place::Base::kStackPointer &&
            (path.call_alignments & path.alignment()) != 0)
            return true;
        found = path.state.rule_at_start(static_cast<uint16_t>(code.immediate));
        return !found;
    });
    // Interpreters, and code that pops its own arguments, return in ways that cannot be followed.
    return !found && leaves_frame ? Amd64::frame_pointer().rule : found;
}

}  // namespace sonde::unwind::x86_64
