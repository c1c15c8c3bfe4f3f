#include "unwind/elf_image.hpp"

#include <algorithm>

#include "object/elf/symbols.hpp"
#include "unwind/arch.hpp"

namespace sonde::unwind {

using Basis = Recipe::Basis;

namespace {

/// Whether the call at `address` is the one that overwrites its caller's saved registers. libgcc
/// follows that call, and no other, with one to an empty function for debuggers to break on, which
/// counts too.
template <class Arch>
bool is_installing_call(ImageAddress address, const CodeReader& reader) {
    constexpr size_t kReach = 40;
    std::array<uint8_t, Arch::kCallSize + kReach> buffer{};
    std::array<uint8_t, kReach> callee{};
    uint64_t start = raw(address) + 1 - Arch::kCallSize;
    Bytes code = reader.read(ImageAddress{start}, buffer);
    for (size_t at = 0; at < code.size(); at += Arch::kInstructionAlignment) {
        auto distance = Arch::call_target(code.subspan(at));
        if (!distance) continue;
        if (Arch::is_empty_function(reader.read(ImageAddress{start + at + *distance}, callee)))
            return true;
        // Another call comes between, unless these bytes may only look like one.
        if (at != 0 && Arch::kInstructionAlignment == Arch::kCallSize) break;
    }
    return false;
}

/// A goroutine's stack begins with a made-up call from goexit. The others start a thread's own
/// stack, or switch to its top.
bool is_go_root(std::string_view name) {
    constexpr std::array<std::string_view, 5> kRoots{
        "runtime.goexit", "runtime.mstart", "runtime.rt0_go", "runtime.mcall", "runtime.morestack"};
    constexpr std::string_view kAssembly = ".abi0";
    if (name.ends_with(kAssembly)) name.remove_suffix(kAssembly.size());
    return std::ranges::count(kRoots, name) != 0;
}

/// The vDSO and musl have it. A handler returns to its first instruction.
bool is_in_signal_return(ImageAddress address, bool interrupted, const CodeReader& code) {
    std::array<uint8_t, 8> buffer{};
    auto starts_at = [&](uint64_t start) {
        return Arm64::is_signal_return(code.read(ImageAddress{start}, buffer));
    };
    return interrupted ? starts_at(raw(address)) || starts_at(raw(address) - 4)
                       : starts_at(raw(address) + 1);
}

}  // namespace

ElfImage::ElfImage(const object::Elf& elf, std::string path, object::DebugFiles debug_files)
    : elf_(elf), path_(std::move(path)), debug_files_(std::move(debug_files)) {
    table_.add(elf.charged_to(allowance_));
    intact_ = !allowance_.has_refused() && elf.source().is_unchanged();
}

Recipe ElfImage::amend(Recipe recipe, ImageAddress address, bool interrupted,
                       const CodeReader& code) const {
    if (elf_.cpu() == journal::Cpu::kArm64) {
        // Before Linux 5.8 it had a table, which skipped the interrupted function.
        if (recipe.rule.signal_frame && is_in_signal_return(address, interrupted, code))
            return Arm64::signal_return();
        std::array<uint8_t, 32> buffer{};
        Location link = recipe.rule.registers[Arm64::kRoles.link_register];
        bool is_bare = interrupted && link.kind() == Location::Kind::kSame;
        if (is_bare && Arm64::enters_handler(code.read(ImageAddress{raw(address) - 8}, buffer)))
            return {.basis = Basis::kThrowing};
        Arm64::mend_lazy_binding(recipe.rule, is_bare ? code.read(address, buffer) : Bytes());
    }
    bool is_throwing = with_arch(elf_.cpu(), [&]<class Arch>(Arch) {
        return Arch::installs_handlers(recipe.rule) &&
               (interrupted || is_installing_call<Arch>(address, code));
    });
    return is_throwing ? Recipe{.basis = Basis::kThrowing} : recipe;
}

Recipe ElfImage::peek(ImageAddress address, bool interrupted,
                      const CodeReader& code) const noexcept {
    if (!intact_) return {.basis = Basis::kFileMissing};
    auto recipe = table_.interpret(address);
    if (!recipe && !has_fallbacks_.load(std::memory_order_acquire))
        return {.basis = Basis::kPending};
    if (!recipe) recipe = fallbacks_.table.interpret(address);
    return recipe ? amend(*recipe, address, interrupted, code) : infer(address, interrupted, code);
}

Recipe ElfImage::find(ImageAddress address, bool interrupted) {
    if (!intact_) return {.basis = Basis::kFileMissing};
    for (Table* table : {&table_, &fallbacks_.table}) {
        if (const Rule* rule = table->find(address))
            return amend({Basis::kTable, *rule, table->expressions()}, address, interrupted, *this);
        load_fallbacks();
    }

    constexpr size_t kMaxInferred = 16384;
    if (inferred_.size() == kMaxInferred) inferred_.clear();
    auto [entry, added] = inferred_.try_emplace({address, interrupted});
    if (added) {
        entry->second = infer(address, interrupted, *this);
        if (!elf_.source().is_unchanged()) entry->second = {.basis = Basis::kFileMissing};
    }
    return entry->second;
}

void ElfImage::load_fallbacks() {
    if (has_fallbacks_.load(std::memory_order_relaxed)) return;
    object::add_symbol_tables(elf_.charged_to(allowance_), fallbacks_.symbols);
    if (!elf_.source().is_unchanged()) fallbacks_.symbols = {};
    // Samples queue up meanwhile.
    constexpr uint64_t kChecksumBudget = 128 * kMiB;
    if (auto debug = elf_.has_dwarf()
                         ? std::nullopt
                         : debug_files_.find(path_, elf_.build_id(), &elf_, kChecksumBudget)) {
        fallbacks_.table.add(debug->charged_to(allowance_));
        object::add_symbol_tables_isolated(*debug, allowance_, fallbacks_.symbols);
    }
    has_fallbacks_.store(true, std::memory_order_release);
}

Bytes ElfImage::read(ImageAddress start, std::span<uint8_t> buffer) const {
    auto bytes = elf_.read({start, buffer.size()});
    if (!bytes) return {};
    std::ranges::copy(*bytes, buffer.begin());
    return buffer.first(bytes->size());
}

bool ElfImage::has_function_in(ImageRange range) const {
    return table_.has_function_in(range) || fallbacks_.table.has_function_in(range);
}

bool ElfImage::is_entry_code(ImageAddress address) const {
    // The loader's entry point has no table. Its two calls lie within this many bytes.
    constexpr uint64_t kEntrySize = 64;
    auto entry = elf_.entry();
    return entry && ImageRange{*entry, kEntrySize}.contains(address) &&
           !has_function_in({*entry, raw(address) - raw(*entry)});
}

Recipe ElfImage::infer(ImageAddress address, bool interrupted, const CodeReader& code) const {
    constexpr uint64_t kStubSize = 16;
    constexpr uint64_t kMaxFunctionSize = 16 * kKiB;
    bool is_arm = elf_.cpu() == journal::Cpu::kArm64;
    if (is_arm && is_in_signal_return(address, interrupted, code)) return Arm64::signal_return();
    auto symbol = fallbacks_.symbols.find(address);
    if (symbol && !symbol->sized) symbol.reset();
    bool is_root = symbol ? symbol->range.start == elf_.entry() || is_go_root(symbol->name)
                          : is_entry_code(address);
    if (is_root) return is_arm ? Arm64::root() : Amd64::root();

    const object::Section* section = elf_.code_section_at(address);
    std::string_view name = section != nullptr ? std::string_view(section->name) : "";
    BareCode bare{.interrupted = interrupted};
    ImageRange range{ImageAddress{raw(address) - (is_arm ? 4 : 2)}, 2 * kStubSize};
    if (name.starts_with(".plt") || name == ".iplt") {
        if (is_arm && name == ".plt" &&
            ImageRange{section->range.start, Arm64::kStubHeaderSize}.contains(address))
            return {.basis = Basis::kNone};
        bare.kind = BareCode::Kind::kStubs;
        range = {ImageAddress{raw(address) / kStubSize * kStubSize}, kStubSize};
    } else if (name == ".init" || name == ".fini") {
        bare.kind = BareCode::Kind::kFunction;
        range = section->range;
    } else if (symbol && !symbol->name.ends_with(".cold") && !has_function_in(symbol->range)) {
        // Not a cold part, nor a function that is partly described: those have no prologue to read.
        bare.kind = BareCode::Kind::kFunction;
        range = symbol->range;
    }
    std::array<uint8_t, kMaxFunctionSize> buffer;
    bare.bytes =
        code.read(range.start, std::span(buffer).first(std::min(range.size, kMaxFunctionSize)));
    bare.offset = raw(address) - raw(range.start);
    return with_arch(elf_.cpu(), [&]<class Arch>(Arch) {
        return bare.bytes.empty() ? Arch::frame_pointer() : Arch::infer(bare);
    });
}

}  // namespace sonde::unwind
