#include "agent/period.hpp"

#include <algorithm>

#include "base/gzip.hpp"
#include "names/demangle.hpp"
#include "names/tables.hpp"
#include "object/mach_o.hpp"

namespace sonde::agent {
namespace {

using profile::RawProfile;

std::string unreadable(const profile::Library& library) {
    return format("no names for {}: it was replaced, deleted or unreadable", library.path);
}

profile::SymbolSet look_up_in_foreign(const profile::Library& library,
                                      std::span<const uint64_t> addresses) {
    profile::SymbolSet set;
    auto source = object::Source::open(library.path);
    auto file = source ? object::parse_pe(*source) : std::nullopt;
    if (!file) file = object::open_mach_o(library.path, library.debug_id);
    if (file && library.is_in(*file)) {
        names::add_names(file->read_functions(), addresses, names::demangle, set);
    } else {
        set.warnings.push_back(unreadable(library));
    }
    return set;
}

profile::SymbolSet look_up(const profile::Library& library, std::span<const uint64_t> addresses,
                           std::span<const trace::HeldFile> files) {
    profile::SymbolSet set;
    if (library.kind == trace::ModuleKind::kAnonymous) return set;
    if (library.is_foreign()) return look_up_in_foreign(library, addresses);
    auto held = std::ranges::find_if(files, [&](const trace::HeldFile& file) {
        return file.path == library.path && file.elf.source().is_unchanged() &&
               library.identity.matches(file.elf);
    });
    // A block can outlive the library that allocated it by many periods.
    Result<object::Elf> elf = held != files.end() ? held->elf
                              : library.kind == trace::ModuleKind::kBinary
                                  ? object::open_identified(library.path, library.identity)
                                  : Error{};
    if (library.kind != trace::ModuleKind::kBinary || !elf) {
        set.warnings.push_back(unreadable(library));
        return set;
    }
    object::SymbolTable symbols;
    symbols.add(*elf);
    symbols.add_stubs(*elf);
    unwind::Table functions;
    functions.add(*elf);
    if (elf->source().is_unchanged())
        names::add_names(symbols, functions, addresses, names::demangle, set);
    return set;
}

Result<RawProfile> read_named(const Period& period) {
    profile::Builder builder;
    FileRange input(period.journal->file(), 0, period.size);
    SONDE_TRY(trace::read_journal(input, builder));
    for (const trace::Event& event : period.tail) builder.write(event);
    SONDE_ASSIGN(RawProfile raw_profile, builder.finish());
    for (size_t i = 0; i < raw_profile.uses.size(); i++)
        raw_profile.uses[i].symbols =
            look_up(raw_profile.profile.libraries[i], raw_profile.uses[i].addresses, period.files);
    return raw_profile;
}

/// With the names, if `named` is given.
Result<> write_tail(const Period& period, const RawProfile* named, Output& output) {
    trace::JournalWriter writer(output, trace::JournalWriter::Start::kAfterChunks);
    for (const auto& use :
         named != nullptr ? std::span(named->uses) : std::span<const RawProfile::LibraryUse>()) {
        if (!use.symbols->entries.empty())
            writer.write(trace::SymbolsEvent{use.module, use.symbols->encode()});
    }
    for (const trace::Event& event : period.tail) writer.write(event);
    return writer.flush();
}

}  // namespace

Result<> Period::write(const Encoding& encoding, Output& output) const {
    SONDE_ASSIGN(RawProfile named, read_named(*this));
    if (encoding.format == nullptr) {
        FileRange input(journal->file(), 0, size);
        for (uint64_t done = 0; done < size; done += kMiB) {
            SONDE_ASSIGN(Buffer part, read_up_to(input, kMiB));
            SONDE_TRY(output.write(part));
        }
        return write_tail(*this, &named, output);
    }
    profile::Profile profile = apply_symbols(std::move(named));
    auto encode = [&](Output& into) { return encoding.format->write(profile, {}, into); };
    return encoding.compressed ? write_gzip(output, encode) : encode(output);
}

Result<> Period::store(const Encoding& encoding, Durability durability) const {
    Result<> stored;
    if (encoding.format != nullptr) {
        stored = replace_file(journal->output(), durability,
                              [&](Output& file) { return write(encoding, file); });
        if (stored) {
            remove_file(journal->file().path());
            return {};
        }
    }
    // The journal stays, so it gets the names that only we may be able to read.
    auto named = read_named(*this);
    Result<> closed = write_tail(*this, named ? &*named : nullptr, journal->file());
    if (!stored)
        return fail("{}. The samples are kept in {}", stored.error().message,
                    journal->file().path());
    SONDE_ASSIGN(FileStatus status, journal->file().status());
    return status.deleted ? fail("{} was deleted while it was being written", journal->output())
                          : closed;
}

Result<> Period::close_journal() const { return write_tail(*this, nullptr, journal->file()); }

}  // namespace sonde::agent
