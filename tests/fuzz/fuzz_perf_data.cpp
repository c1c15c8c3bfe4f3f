#include <cstdlib>

#include "formats/catalog/catalog.hpp"
#include "import/perf_data/perf_data.hpp"

using namespace sonde;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    Bytes bytes(data, size);
    if (!perf_data::recognizes(as_text(bytes))) return -1;
    auto file = File::in_memory("perf.data");
    if (!file || !file->write(bytes)) std::abort();
    MemoryInput input(bytes);
    Feedback silent;
    // A small backlog, so that records wait in the file too.
    perf_data::Options options{.views = static_cast<uint32_t>(size % 16),
                               .marks_switches = true,
                               .backlog_size = 4 * kKiB};
    auto imported = perf_data::read(input, &*file, options, silent);
    if (!imported && imported.error().message.find("never declared") != std::string::npos)
        std::abort();
    if (!imported) return 0;
    profile::Profile profile = apply_symbols(std::move(imported->raw_profile));
    formats::summarize(profile, 0);
    for (std::string_view name : {"firefox", "pprof"}) {
        MemoryOutput output;
        if (!formats::format_named(name)->write(profile, {}, output)) std::abort();
        MemoryInput again(output.bytes);
        std::ignore = formats::load(again);
    }
    return 0;
}
