#include "unwind/image.hpp"

#include <algorithm>

#include "unwind/x86_64/arch.hpp"

namespace sonde::unwind {

using Basis = Recipe::Basis;

Image::Image(const object::Elf& elf, std::string path, const object::DebugFiles& debug_files)
    : elf_(elf), path_(std::move(path)), debug_files_(debug_files) {
    table_.add(elf);
    intact_ = elf.source().is_unchanged();
}

Recipe Image::find(ImageAddress address, bool interrupted) {
    if (!intact_) return {.basis = Basis::kFileMissing};
    const Rule* rule = table_.find(address);
    if (rule == nullptr && !symbols_) {
        load_fallbacks();
        rule = table_.find(address);
    }
    if (rule != nullptr && Amd64::installs_handlers(*rule) &&
        (interrupted || is_installing_call(address))) {
        return {.basis = Basis::kThrowing};
    }
    if (rule != nullptr) return {Basis::kTable, *rule, table_.expressions()};

    constexpr size_t kMaxInferred = 16384;
    if (inferred_.size() == kMaxInferred) inferred_.clear();
    auto [entry, added] = inferred_.try_emplace({address, interrupted});
    if (added) {
        entry->second = infer(address, interrupted);
        if (!elf_.source().is_unchanged()) entry->second = {.basis = Basis::kFileMissing};
    }
    return entry->second;
}

void Image::load_fallbacks() {
    symbols_.emplace().add(elf_);
    if (object::has_dwarf(elf_)) return;
    if (auto debug = debug_files_.find(path_, elf_.build_id(), &elf_)) {
        table_.add(*debug);
        symbols_->add(*debug);
    }
}

bool Image::is_installing_call(ImageAddress address) const {
    // libgcc follows that call, and no other, with one to an empty function for debuggers to break
    // on.
    constexpr uint64_t kReach = 40;
    auto code = elf_.read({ImageAddress{raw(address) + 1}, kReach});
    for (size_t at = 0; code && at < code->size(); at++) {
        auto distance = Amd64::call_target(Bytes(*code).subspan(at));
        if (!distance) continue;
        auto callee = elf_.read({ImageAddress{raw(address) + 1 + at + *distance}, kReach});
        if (callee && Amd64::is_empty_function(*callee)) return true;
    }
    return false;
}

bool Image::is_entry_code(ImageAddress address) const {
    // The loader's entry point has no table. Its two calls lie within this many bytes.
    constexpr uint64_t kEntrySize = 64;
    auto entry = elf_.entry();
    return entry && ImageRange{*entry, kEntrySize}.contains(address) &&
           !table_.has_function_in({*entry, raw(address) - raw(*entry)});
}

Recipe Image::infer(ImageAddress address, bool interrupted) {
    constexpr uint64_t kStubSize = 16;
    constexpr uint64_t kMaxFunctionSize = 16 * kKiB;
    auto symbol = symbols_ ? symbols_->find(address) : std::nullopt;
    if (symbol && !symbol->sized) symbol.reset();
    // Every goroutine's stack begins with a made-up call from goexit.
    bool is_root =
        symbol ? symbol->range.start == elf_.entry() || symbol->name == "runtime.goexit.abi0"
               : is_entry_code(address);
    if (is_root) return Amd64::root();

    const object::Section* section = elf_.code_section_at(address);
    std::string_view name = section != nullptr ? std::string_view(section->name) : "";
    BareCode code{.interrupted = interrupted};
    ImageRange range{ImageAddress{raw(address) - 2}, 2 * kStubSize};
    if (name.starts_with(".plt") || name == ".iplt") {
        code.kind = BareCode::Kind::kStubs;
        range = {ImageAddress{raw(address) / kStubSize * kStubSize}, kStubSize};
    } else if (name == ".init" || name == ".fini") {
        code.kind = BareCode::Kind::kFunction;
        range = section->range;
    } else if (symbol && !symbol->name.ends_with(".cold") &&
               !table_.has_function_in(symbol->range)) {
        // Not a cold part, nor a function that is partly described: those have no prologue to read.
        code.kind = BareCode::Kind::kFunction;
        range = symbol->range;
    }
    auto bytes = elf_.read({range.start, std::min(range.size, kMaxFunctionSize)});
    if (!bytes) return Amd64::frame_pointer();
    code.bytes = *bytes;
    code.offset = raw(address) - raw(range.start);
    return Amd64::infer(code);
}

}  // namespace sonde::unwind
