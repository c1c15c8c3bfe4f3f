#include "lib/core/output/period.hpp"

#include "base/gzip.hpp"
#include "lib/core/output/condenser.hpp"
#include "os/files/own_files.hpp"

namespace sonde::lib {
namespace {

using profile::RawProfile;

/// A profile takes more memory than its journal, and that memory is the host's.
constexpr uint64_t kLargestReadWhole = 32 * kMiB;

Result<RawProfile> read_named(const Period& period) {
    profile::Builder builder;
    Condenser condenser(builder);
    bool is_large = period.content.size > kLargestReadWhole;
    SONDE_TRY(period.journal->read(
        period.content, is_large ? static_cast<journal::EventSink&>(condenser) : builder));
    condenser.flush();
    if (is_large) builder.write(journal::NoteEvent{Condenser::kWarning});
    for (const journal::Event& event : period.tail) builder.write(event);
    SONDE_ASSIGN(RawProfile raw_profile, builder.finish());
    period.names->look_up(raw_profile, period.files, Names::Effort::kFull);
    for (auto& use : raw_profile.uses) use.use_interim_names();
    return raw_profile;
}

/// What follows the part that is in the file, with the names if `named` is given.
Result<> write_tail(const Period& period, const RawProfile* named, Output& output) {
    SONDE_TRY(output.write(period.content.backlog));
    journal::JournalWriter writer(output, journal::JournalWriter::Start::kAfterChunks);
    for (const auto& use :
         named != nullptr ? std::span(named->uses) : std::span<const RawProfile::LibraryUse>()) {
        if (!use.symbols->entries.empty())
            writer.write(journal::SymbolsEvent{use.module, use.symbols->encode()});
    }
    for (const journal::Event& event : period.tail) writer.write(event);
    return writer.flush();
}

}  // namespace

Result<> Period::write(const Encoding& encoding, Output& output) const {
    SONDE_ASSIGN(RawProfile named, read_named(*this));
    if (encoding.format == nullptr) {
        FileRange input(journal->file(), 0, content.size);
        for (uint64_t done = 0; done < content.size; done += kMiB) {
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
        stored =
            replace_file(journal->output(),
                         ReplaceOptions{.durability = durability, .replaces_only = FileVersion{}},
                         [&](Output& file) { return write(encoding, file); });
        if (stored) {
            remove_own_file(journal->file());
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

}  // namespace sonde::lib
