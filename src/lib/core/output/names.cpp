#include "lib/core/output/names.hpp"

#include <algorithm>

#include "in_process/state/process.hpp"
#include "object/mach_o.hpp"
#include "os/clock.hpp"
#include "symbols/demangle.hpp"
#include "symbols/tables.hpp"

namespace sonde::lib {
namespace {

constexpr uint64_t kMostKeptBytes = 8 * kMiB;
constexpr size_t kMostAnswers = 1 << 15;
/// Thrifty reading takes at most one part in this of the time, after a first allowance.
constexpr int64_t kReadingShare = 500;
constexpr Nanoseconds kReadingAllowance = 250 * kMillisecond;

}  // namespace

/// What names the functions of one binary, all in memory.
class Names::Tables {
public:
    /// Null if the binary is not the one that was mapped, or cannot be read.
    static std::unique_ptr<Tables> read(const profile::Library& library,
                                        std::span<const tracking::HeldFile> files) {
        auto tables = std::make_unique<Tables>();
        bool is_read =
            library.is_foreign() ? tables->read_foreign(library) : tables->read_elf(library, files);
        return is_read ? std::move(tables) : nullptr;
    }

    void add_names(std::span<const uint64_t> addresses, profile::SymbolSet& set) {
        if (foreign_) return symbols::add_names(*foreign_, addresses, symbols::demangle, set);
        symbols::add_names(symbols_, functions_, addresses, symbols::demangle, set);
    }
    /// Roughly.
    uint64_t bytes() const { return bytes_; }

private:
    bool read_foreign(const profile::Library& library) {
        constexpr uint64_t kBytesPerFunction = 128;
        auto source = object::Source::open(library.path);
        auto file = source ? object::parse_pe(*source) : std::nullopt;
        if (!file) file = object::open_mach_o(library.path, library.debug_id);
        if (!file || !library.is_in(*file)) return false;
        bytes_ = foreign_.emplace(file->read_functions()).size() * kBytesPerFunction;
        return true;
    }

    bool read_elf(const profile::Library& library, std::span<const tracking::HeldFile> files) {
        if (library.kind != journal::ModuleKind::kBinary) return false;
        auto held = std::ranges::find_if(files, [&](const tracking::HeldFile& file) {
            return file.path == library.path && file.elf.source().is_unchanged() &&
                   object::has_identity(file.elf, library.identity);
        });
        // A block can outlive the library that allocated it by many periods.
        Result<object::Elf> elf = held != files.end()
                                      ? held->elf
                                      : object::open_identified(library.path, library.identity);
        if (!elf) return false;
        symbols_.add(*elf);
        symbols_.add_stubs(*elf);
        functions_.add(*elf);
        for (const char* name : {".symtab", ".strtab", ".dynsym", ".dynstr", ".eh_frame",
                                 ".debug_frame", ".gopclntab"}) {
            if (const object::Section* section = elf->section(name)) bytes_ += section->range.size;
        }
        return elf->source().is_unchanged();
    }

    object::SymbolTable symbols_;
    unwind::Table functions_;
    std::optional<object::ForeignFile::Functions> foreign_;
    uint64_t bytes_ = 0;
};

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
        binary.tables = Tables::read(library, files);
        if (effort == Effort::kThrifty)
            reading_paid_until_ = std::max(reading_paid_until_, now) +
                                  kReadingShare * (in_process::thread_cpu_time(tid) - before);
    }
    if (!binary.tables) {
        set.warnings.push_back(
            format("no names for {}: it was replaced, deleted or unreadable", library.path));
        return set;
    }
    binary.tables->add_names(unknown, set);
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
    for (const auto& [id, binary] : binaries_) bytes += binary.tables ? binary.tables->bytes() : 0;
    return bytes;
}

void Names::forget_unused() {
    erase_if(binaries_, [](const auto& entry) { return !entry.second.is_used; });
    for (auto& [id, binary] : binaries_) binary.is_used = false;
}

}  // namespace sonde::lib
