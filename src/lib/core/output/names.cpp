#include "lib/core/output/names.hpp"

#include <algorithm>

#include "in_process/state/process.hpp"
#include "object/mach_o/mach_o.hpp"
#include "object/pe/pe.hpp"
#include "os/clock.hpp"
#include "symbols/demangle.hpp"
#include "symbols/function_names.hpp"

namespace sonde::lib {
namespace {

constexpr uint64_t kMostKeptBytes = 8 * kMiB;
constexpr size_t kMostAnswers = 1 << 15;
/// Rate-limited reading takes at most 1/kReadingShare of the time, after a first allowance.
constexpr int64_t kReadingShare = 500;
constexpr Nanoseconds kReadingAllowance = 250 * kMillisecond;

/// Null unless the file is still the binary that was mapped.
object::ObjectPointer open_binary(const profile::Library& library,
                                  std::span<const tracking::HeldFile> files) {
    if (library.is_pe_or_mach_o()) {
        auto source = object::Source::open(library.path);
        object::ObjectPointer file;
        if (auto pe = source ? object::Pe::parse(*source) : std::nullopt) {
            file = std::make_shared<object::Pe>(*std::move(pe));
        } else if (auto mach_o = object::MachO::open(library.path, library.debug_id)) {
            file = std::make_shared<object::MachO>(*std::move(mach_o));
        }
        return file && library.matches(file->ids()) ? file : nullptr;
    }
    if (library.kind != journal::ModuleKind::kBinary) return nullptr;
    auto elf = tracking::open_mapped_binary(library.path, library.identity, files);
    return elf ? std::make_shared<object::Elf>(*std::move(elf)) : nullptr;
}

/// Null if the binary is not the one that was mapped, or cannot be read.
std::unique_ptr<symbols::FunctionNames> read_tables(const profile::Library& library,
                                                    std::span<const tracking::HeldFile> files) {
    object::ObjectPointer file = open_binary(library, files);
    if (!file) return nullptr;
    auto tables = std::make_unique<symbols::FunctionNames>();
    tables->add(*file);
    return file->source().is_unchanged() ? std::move(tables) : nullptr;
}

}  // namespace

Names::Names() = default;
Names::~Names() = default;

void Names::look_up(profile::RawProfile& raw_profile, std::span<const tracking::HeldFile> files,
                    Effort effort) {
    for (size_t i = 0; i < raw_profile.uses.size(); i++)
        raw_profile.uses[i].symbols =
            look_up(raw_profile.profile.libraries[i], raw_profile.uses[i], files, effort);
}

profile::SymbolSet Names::look_up(const profile::Library& library,
                                  const profile::RawProfile::LibraryUse& use,
                                  std::span<const tracking::HeldFile> files, Effort effort) {
    profile::SymbolSet set;
    if (library.kind == journal::ModuleKind::kAnonymous) return set;
    Binary& binary = binaries_[use.module];
    binary.is_used = true;
    std::vector<uint64_t> unknown;
    for (uint64_t address : use.addresses) {
        auto answer = binary.answers.entries.find(address);
        if (answer == binary.answers.entries.end()) {
            unknown.push_back(address);
        } else {
            set.add(address, answer->second, binary.answers);
        }
    }
    if (unknown.empty()) return set;
    if (!binary.tables) {
        Nanoseconds now = monotonic_now();
        if (effort == Effort::kThrifty &&
            reading_paid_until_ - now > kReadingShare * kReadingAllowance)
            return set;
        uint32_t tid = in_process::own_tid();
        Nanoseconds before = in_process::thread_cpu_time(tid);
        binary.tables = read_tables(library, files);
        if (effort == Effort::kThrifty)
            reading_paid_until_ = std::max(reading_paid_until_, now) +
                                  kReadingShare * (in_process::thread_cpu_time(tid) - before);
    }
    if (!binary.tables) {
        set.warnings.push_back(
            format("no names for {}: it was replaced, deleted or unreadable", library.path));
        return set;
    }
    binary.tables->look_up(unknown, symbols::demangle, set);
    if (kept_bytes() <= kMostKeptBytes) return set;
    binary.tables.reset();
    for (uint64_t address : unknown) {
        if (binary.answers.entries.size() < kMostAnswers)
            binary.answers.add(address, set.entries[address], set);
    }
    return set;
}

uint64_t Names::kept_bytes() const {
    uint64_t bytes = 0;
    for (const auto& [id, binary] : binaries_)
        bytes += binary.tables ? binary.tables->memory_size() : 0;
    return bytes;
}

void Names::forget_unused() {
    erase_if(binaries_, [](const auto& entry) { return !entry.second.is_used; });
    for (auto& [id, binary] : binaries_) binary.is_used = false;
}

}  // namespace sonde::lib
