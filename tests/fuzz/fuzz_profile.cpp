// Journals, Firefox profiles, pprof, heap dumps, collapsed stacks and gzip. What loads must be
// writable in every format.
#include <cstdlib>

#include "base/byte_writer.hpp"
#include "base/checksum.hpp"
#include "formats/catalog/catalog.hpp"
#include "journal/merge.hpp"
#include "profile/filter.hpp"
#include "profile/merge.hpp"

using namespace sonde;

namespace {

void exercise(Bytes bytes) {
    MemoryInput input(bytes);
    auto loaded = formats::load(input);
    if (!loaded) return;
    auto* raw_profile = std::get_if<profile::RawProfile>(&*loaded);
    profile::Profile profile = raw_profile != nullptr
                                   ? apply_symbols(std::move(*raw_profile))
                                   : std::get<profile::Profile>(*std::move(loaded));
    formats::summarize(profile, 0);
    for (const formats::Format& kind : formats::all_formats()) {
        MemoryOutput output;
        if (!kind.write(profile, {.width = 80}, output) && kind.name != "heap") std::abort();
    }

    std::ignore = keep_labelled(profile, std::array{journal::Label{"route", "/cart"}});
    MemoryInput again(bytes);
    auto second = formats::load(again);
    auto* copy = std::get_if<profile::Profile>(&*second);
    if (copy != nullptr && merge(profile, std::move(*copy)) && check_limits(profile))
        formats::summarize(profile, 0);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    Bytes bytes(data, size);
    exercise(bytes);
    // Again as one chunk with a true checksum, which the fuzzer would never guess.
    constexpr size_t kHeaders = 20;
    if (size <= kHeaders || !as_text(bytes).starts_with(journal::kJournalMagic)) return 0;
    Buffer journal(data, data + kHeaders - 8);
    append_fixed(journal, static_cast<uint32_t>(size - kHeaders));
    append_fixed(journal, checksum(bytes.subspan(kHeaders)));
    append(journal, bytes.subspan(kHeaders));
    exercise(journal);

    profile::Builder builder;
    builder.write(journal::RecordingEvent{.interval = 1});
    journal::Merge merge(builder);
    journal::Merge::Source source(merge);
    MemoryInput input(journal);
    std::ignore = journal::read_journal(input, source);
    source.end();
    // Whatever a target writes, the merged journal stays readable.
    auto merged = builder.finish();
    if (!merged && merged.error().message.find("never declared") != std::string::npos) std::abort();
    return 0;
}
