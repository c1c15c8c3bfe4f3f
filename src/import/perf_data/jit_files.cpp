#include "import/perf_data/jit_files.hpp"

#include "import/perf_data/binaries.hpp"
#include "tracking/side_files/parsers.hpp"

namespace sonde::perf_data {
namespace {

constexpr uint64_t kLargestFile = kGiB;

}  // namespace

void JitFiles::notice(const tracking::MappedFile& file, const journal::ProcessEvent& process) {
    bool is_dump = tracking::is_jitdump(file.path);
    if (!is_dump && !tracking::is_anonymous_code(file.path)) return;
    Process& noted = processes_.try_emplace(process.id, Process{process}).first->second;
    if (is_dump) noted.jitdump = file;
    noted.has_own_code = noted.has_own_code || !is_dump;
}

void JitFiles::read(bool with_maps, bool with_times, Nanoseconds end,
                    journal::EventSink& sink) const {
    // The map is that of the last program that had the pid.
    std::map<uint32_t, uint32_t> last_owner;
    for (const auto& [id, process] : processes_) last_owner[process.event.pid] = id;
    for (const auto& entry : processes_) {
        const Process& process = entry.second;
        uint64_t taken = 0;
        auto take = [&](journal::CodeEvent code) {
            taken++;
            bool has_time = with_times && code.time > 0;
            code.process = process.event.id;
            code.earliest = has_time ? code.time : process.event.start;
            if (!has_time) code.time = end;
            if (code.size != 0) sink.write(std::move(code));
        };
        auto dump = process.jitdump ? File::open_untrusted(process.jitdump->path) : Error{};
        bool has_dump = dump && Binaries::has_inode_of(*dump, *process.jitdump);
        if (!has_dump &&
            (!with_maps || !process.has_own_code || last_owner[process.event.pid] != entry.first))
            continue;
        auto file = has_dump ? std::move(dump)
                             : File::open_untrusted(format("/tmp/perf-{}.map", process.event.pid));
        auto bytes = file ? read_up_to(*file, kLargestFile) : file.error();
        if (!bytes) continue;
        if (!has_dump) side_files::parse_perf_map(as_text(*bytes), take);
        side_files::Jitdump jitdump;
        for (Bytes rest = has_dump ? Bytes(*bytes) : Bytes(); !rest.empty();) {
            Result<size_t> used = jitdump.parse(rest, take);
            if (!used) sink.write(journal::NoteEvent{within(file->path(), used.error()).message});
            rest = used && *used != 0 ? rest.subspan(*used) : Bytes();
        }
        uint64_t ignored = has_dump ? jitdump.take_malformed()
                                    : side_files::count_entries(as_text(*bytes)) - taken;
        if (ignored != 0)
            sink.write(journal::NoteEvent{
                format("ignored {} of {}: {}", counted(ignored, has_dump ? "record" : "line"),
                       file->path(), has_dump ? "malformed" : side_files::kNotCodeLine)});
        if (bytes->size() == kLargestFile)
            sink.write(journal::NoteEvent{format("ignored all but the first {} of {}",
                                                 size_text(kLargestFile), file->path())});
    }
}

}  // namespace sonde::perf_data
