#include "base/json_writer.hpp"
#include "formats/snapshot/snapshot.hpp"

namespace sonde::formats {
namespace {

using namespace profile;

/// By os::TaskStatus::State.
constexpr std::array<std::string_view, 5> kStates{"running", "waiting", "uninterruptible",
                                                  "stopped", "dead"};

struct Trace {
    const Thread* thread = nullptr;
    std::string_view state;
    /// The innermost first.
    std::vector<const Frame*> frames;
    /// Why they do not reach the root.
    std::string_view cut;
};

std::vector<Trace> traces_of(const Snapshot& snapshot) {
    const Profile& profile = snapshot.profile;
    std::vector<Trace> traces;
    for (const Thread& thread : profile.threads) {
        auto state = snapshot.states.find(thread.tid);
        if (state == snapshot.states.end()) continue;
        Trace& trace = traces.emplace_back(Trace{&thread, kStates[raw(state->second)]});
        if (thread.samples.stack.empty()) trace.cut = "the thread could not be stopped";
        for (Index stack = trace.cut.empty() ? thread.samples.stack[0] : kNone; stack != kNone;
             stack = profile.stacks[stack].parent) {
            if (const Cut* cut = profile.cut_of(profile.function_of(stack))) {
                trace.cut = cut->text;
            } else {
                trace.frames.push_back(&profile.frames[profile.stacks[stack].frame]);
            }
        }
    }
    return traces;
}

/// Each is the tids of threads that wait for the next, and the last for the first, without
/// time-outs.
std::vector<std::vector<uint32_t>> find_deadlocks(const Snapshot& snapshot) {
    std::vector<std::vector<uint32_t>> cycles;
    std::set<uint32_t> visited;
    for (const auto& [first, ignored] : snapshot.awaited) {
        std::vector<uint32_t> path;
        uint32_t tid = first;
        for (auto next = snapshot.awaited.find(tid);
             next != snapshot.awaited.end() && !next->second.has_timeout &&
             visited.insert(tid).second;
             next = snapshot.awaited.find(tid))
            path.push_back(std::exchange(tid, next->second.tid));
        if (auto start = std::ranges::find(path, tid); start != path.end())
            cycles.emplace_back(start, path.end());
    }
    return cycles;
}

/// By tid: "thread 12 (worker)".
HashMap<uint32_t, std::string> thread_titles(const Snapshot& snapshot) {
    HashMap<uint32_t, std::string> titles;
    for (const auto& [tid, awaited] : snapshot.awaited)
        titles[awaited.tid] = format("thread {}, which is not in this process", awaited.tid);
    for (const Thread& thread : snapshot.profile.threads)
        titles[thread.tid] = format("thread {} ({})", thread.tid, printable(thread.name));
    return titles;
}

std::string_view library_of(const Profile& profile, const Frame& frame) {
    Index library = profile.functions[frame.function].library;
    return library != kNone ? std::string_view(profile.libraries[library].path) : "";
}

void write_frame(const Profile& profile, const Frame& frame, JsonWriter& json) {
    json.key("function").text(profile.function_name(frame.function));
    json.key("library").text_or_null(library_of(profile, frame));
    json.key("address").text_or_null(
        frame.address != Frame::kNoAddress ? format("{:#x}", raw(frame.address)) : "");
    json.key("file").text_or_null(profile.strings[frame.file]);
    json.key("line").optional(frame.line != 0 ? std::optional<int64_t>(frame.line) : std::nullopt);
    json.key("approximate").literal(frame.has_approximate_line() ? "true" : "false");
    json.key("inlined").literal(frame.inline_depth != 0 ? "true" : "false");
}

}  // namespace

Result<> write_snapshot_text(const Snapshot& snapshot, Output& output) {
    const Profile& profile = snapshot.profile;
    std::vector<Trace> traces = traces_of(snapshot);
    TextWriter out(output);
    const Process& process = profile.processes.back();
    out << format("Process {} ({}), {}\n", process.pid, printable(process.name),
                  counted(traces.size(), "thread"));
    HashMap<uint32_t, std::string> titles = thread_titles(snapshot);
    for (const std::vector<uint32_t>& cycle : find_deadlocks(snapshot)) {
        out << "Deadlock: " << titles[cycle[0]] << " waits for ";
        for (uint32_t tid : std::span(cycle).subspan(1)) out << titles[tid] << ", which waits for ";
        out << (cycle.size() == 1 ? "itself" : titles[cycle[0]]) << "\n";
    }
    for (const Trace& trace : traces) {
        out << format("\nThread {} ({}), {}", trace.thread->tid, printable(trace.thread->name),
                      trace.state);
        if (auto found = snapshot.awaited.find(trace.thread->tid); found != snapshot.awaited.end())
            out << (found->second.is_joined ? " for the end of " : " for a lock held by ")
                << titles[found->second.tid];
        out << "\n";
        for (const Frame* frame : trace.frames) {
            std::string line = profile.function_name(frame->function);
            if (frame->inline_depth != 0) line += " (inlined)";
            if (frame->line != 0)
                line += format(" at {}:{}{}", profile.strings[frame->file],
                               frame->has_approximate_line() ? "~" : "", frame->line);
            if (std::string_view library = library_of(profile, *frame); !library.empty())
                line += format(" in {}", object::file_name(library));
            out << "    " << printable(line) << "\n";
        }
        if (!trace.cut.empty())
            out << "    " << Cut{.text = std::string(trace.cut)}.function_name() << "\n";
    }
    return out.finish();
}

Result<> write_snapshot_json(const Snapshot& snapshot, Output& output) {
    const Profile& profile = snapshot.profile;
    std::vector<Trace> traces = traces_of(snapshot);
    JsonWriter json(output);
    json.object([&] {
        json.key("pid").integer(profile.processes.back().pid);
        json.key("name").text(profile.processes.back().name);
        json.key("threads").array(traces.size(), [&](size_t i) {
            const Trace& trace = traces[i];
            json.object([&] {
                json.key("tid").integer(trace.thread->tid);
                json.key("name").text(trace.thread->name);
                json.key("state").text(trace.state);
                auto awaited = snapshot.awaited.find(trace.thread->tid);
                json.key("waits_for")
                    .optional(awaited != snapshot.awaited.end()
                                  ? std::optional<int64_t>(awaited->second.tid)
                                  : std::nullopt);
                json.key("cut").text_or_null(trace.cut);
                json.key("frames").array(trace.frames.size(), [&](size_t k) {
                    json.object([&] { write_frame(profile, *trace.frames[k], json); });
                });
            });
        });
        std::vector<std::vector<uint32_t>> cycles = find_deadlocks(snapshot);
        json.key("deadlocks").array(cycles.size(), [&](size_t i) {
            json.array(cycles[i].size(), [&](size_t k) { json.integer(cycles[i][k]); });
        });
        const std::vector<std::string>& warnings = profile.recording.warnings;
        json.key("warnings").array(warnings.size(), [&](size_t i) { json.text(warnings[i]); });
    });
    SONDE_TRY(json.finish());
    return output.write(as_bytes("\n"));
}

}  // namespace sonde::formats
