#include "unwind/elf_image.hpp"

#include <algorithm>

#include "object/elf/symbols.hpp"
#include "unwind/arch.hpp"
#include "unwind/go/code.hpp"
#include "unwind/signal_return.hpp"
#include "unwind/x86_64/functions.hpp"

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

/// Out of line, so that its buffer takes no room on the stack for other CPUs.
[[gnu::noinline]] Recipe infer_on_arm64(const Site& site, ImageRange function) {
    std::array<uint8_t, 16 * kKiB> buffer;
    bool is_known = function.size != 0;
    ImageRange range = is_known ? function : ImageRange{ImageAddress{raw(site.address) - 4}, 32};
    Bytes bytes = site.code.read(
        range.start, std::span(buffer).first(std::min<uint64_t>(range.size, buffer.size())));
    if (bytes.empty()) return Arm64::frame_pointer();
    return Arm64::infer({is_known ? BareCode::Kind::kFunction : BareCode::Kind::kUnknown, bytes,
                         raw(site.address) - raw(range.start), site.interrupted});
}

}  // namespace

ElfImage::ElfImage(const object::Elf& elf, std::string path, object::DebugFiles debug_files)
    : elf_(elf), path_(std::move(path)), debug_files_(std::move(debug_files)) {
    table_.add(elf.charged_to(allowance_));
    if (object::is_go(elf)) go_table_ = object::GoTable::read(elf.charged_to(allowance_));
    intact_ = !allowance_.has_refused() && elf.source().is_unchanged();
}

Recipe ElfImage::amend(Recipe recipe, const Site& site) const {
    const CodeReader& code = site.code;
    ImageAddress address = site.address;
    bool interrupted = site.interrupted;
    if (elf_.cpu() == journal::Cpu::kArm64) {
        // Before Linux 5.8 it had a table, which skipped the interrupted function.
        if (recipe.rule.signal_frame && is_in_signal_return<Arm64>(site))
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
    Site site{code, address, interrupted};
    if (auto recipe = go_table_ ? go::find_recipe(*go_table_, elf_.cpu(), site) : std::nullopt)
        return *recipe;
    auto recipe = table_.interpret(address);
    if (!recipe && !has_fallbacks_.load(std::memory_order_acquire))
        return {.basis = Basis::kPending};
    if (!recipe) recipe = fallbacks_.table.interpret(address);
    return recipe ? amend(*recipe, site) : infer(site);
}

template <class WorkOut>
Recipe ElfImage::remembered(const Site& site, WorkOut work_out) {
    constexpr size_t kMostRemembered = 16384;
    std::pair key{site.address, site.interrupted};
    if (auto known = remembered_.find(key); known != remembered_.end()) return known->second;
    Recipe recipe = work_out();
    // The caller goes on to look elsewhere.
    if (recipe.basis == Basis::kUnmapped) return recipe;
    if (!elf_.source().is_unchanged()) recipe = {.basis = Basis::kFileMissing};
    if (remembered_.size() == kMostRemembered) remembered_.clear();
    return remembered_[key] = recipe;
}

Recipe ElfImage::find(ImageAddress address, bool interrupted) {
    if (!intact_) return {.basis = Basis::kFileMissing};
    Site site{*this, address, interrupted};
    if (go_table_) {
        Recipe recipe = remembered(
            site, [&] { return go::find_recipe(*go_table_, elf_.cpu(), site).value_or(Recipe{}); });
        if (recipe.basis != Basis::kUnmapped) return recipe;
    }
    for (Table* table : {&table_, &fallbacks_.table}) {
        if (const Rule* rule = table->find(address))
            return amend({Basis::kTable, *rule, table->expressions()}, site);
        load_fallbacks();
    }
    return remembered(site, [&] { return infer(site); });
}

std::optional<ImageAddress> ElfImage::find_skipped_caller(ImageAddress callee,
                                                          ImageAddress next) const {
    if (!go_table_ || elf_.cpu() != journal::Cpu::kAmd64) return std::nullopt;
    return go::find_skipped_caller(*go_table_, *this, callee, next);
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
    x86_64::add_functions_in_code(elf_.charged_to(allowance_), fallbacks_.symbols);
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

Recipe ElfImage::infer_in_stubs(const Site& site, const object::Section& section) const {
    if (elf_.cpu() == journal::Cpu::kArm64) {
        bool calls_loader =
            section.name == ".plt" &&
            ImageRange{section.range.start, Arm64::kStubHeaderSize}.contains(site.address);
        return calls_loader ? Recipe{.basis = Basis::kNone} : Arm64::leaf();
    }
    std::array<uint8_t, 16> stub{};
    uint64_t offset = raw(site.address) % stub.size();
    Bytes bytes = site.code.read(ImageAddress{raw(site.address) - offset}, stub);
    return Amd64::infer({BareCode::Kind::kStubs, bytes, offset, site.interrupted});
}

template <class Arch>
static bool returns_to_fiber_exit(const Site& site) {
    constexpr size_t kLongest = 8;
    std::array<uint8_t, 2 * kLongest> buffer{};
    Bytes code = site.code.read(ImageAddress{raw(site.address) + 1 - kLongest}, buffer);
    return !site.interrupted && code.size() == buffer.size() &&
           Arch::is_fiber_exit(code.subspan(kLongest)) && !Arch::ends_in_call(code.first(kLongest));
}

Recipe ElfImage::infer(const Site& site) const {
    bool is_arm = elf_.cpu() == journal::Cpu::kArm64;
    if (is_arm ? is_in_signal_return<Arm64>(site) : is_in_signal_return<Amd64>(site))
        return is_arm ? Arm64::signal_return() : Amd64::signal_return();
    if (is_arm ? returns_to_fiber_exit<Arm64>(site) : returns_to_fiber_exit<Amd64>(site))
        return is_arm ? Arm64::root() : Amd64::root();
    auto symbol = fallbacks_.symbols.find(site.address);
    bool is_guessed = !symbol || !symbol->sized || symbol->name.empty();
    if (is_guessed ? is_entry_code(site.address) : symbol->range.start == elf_.entry())
        return is_arm ? Arm64::root() : Amd64::root();

    const object::Section* section = elf_.code_section_at(site.address);
    std::string_view name = section != nullptr ? std::string_view(section->name) : "";
    if (name.starts_with(".plt") || name == ".iplt") return infer_in_stubs(site, *section);
    ImageRange function;
    if (name == ".init" || name == ".fini") {
        function = section->range;
        is_guessed = false;
    } else if (symbol && !symbol->name.ends_with(".cold") && !has_function_in(symbol->range)) {
        // Not a cold part, nor a function that is partly described: those have no prologue to read.
        function = symbol->range;
    }
    return is_arm ? infer_on_arm64(site, is_guessed ? ImageRange{} : function)
                  : Amd64::infer(site, function, is_guessed);
}

}  // namespace sonde::unwind
