// Prints what Sonde reads of a Ruby or a Python whose main thread waits, for the unit tests to
// replay. Usage: record_runtime PID. The samples are of `cases.rb waits` and `cases.py waits`.
#include <cstdio>
#include <set>

#include "debugger/debugger.hpp"
#include "object/symbol_table.hpp"
#include "runtimes/python/image.hpp"
#include "runtimes/python/python.hpp"
#include "runtimes/ruby/binary.hpp"
#include "runtimes/ruby/ruby.hpp"
#include "sampling/native_trail.hpp"
#include "unwind/arch.hpp"

using namespace sonde;
using namespace sonde::runtimes;
using namespace sonde::sampling;

namespace {

struct Nowhere final : journal::EventSink {
    void write(const journal::Event& /*event*/) override {}
};

struct LoggedMemory final : Memory {
    explicit LoggedMemory(Memory& memory) : real(memory) {}
    bool read(std::span<const MemoryPiece> pieces) override {
        if (!real.read(pieces)) return false;
        for (auto [start, buffer] : pieces)
            lines.insert(format("memory {:x} {}", start, to_hex(buffer)));
        return true;
    }

    Memory& real;
    std::set<std::string> lines;
};

struct StackWords {
    bool read(Address address, uint64_t& word) const { return word = memory->word(address), true; }

    Memory* memory;
};

void print_native(const NativeFrame& frame, const tracking::AddressSpace& space) {
    const tracking::Mapping& mapping = *space.mapping_at(frame.address);
    object::SymbolTable symbols;
    if (mapping.module->file && mapping.module->description.path.ends_with("/nest.so"))
        mapping.module->file->add_symbols(symbols);
    auto symbol = symbols.find(ImageAddress{frame.address - mapping.bias});
    std::puts(format("native {:x} {:x} {:x} {:x} {} {}", frame.address, frame.stack_pointer,
                     frame.function, frame.function_end, raw(frame.origin),
                     symbol ? symbol->name : "-")
                  .c_str());
}

bool read_python(const tracking::Mapping& mapping, NativeThread thread, Memory& memory) {
    std::optional<python::Image> image = python::Image::of(*mapping.module);
    if (!image) return false;
    auto runtime = (*python::make_binary(*image, Mode::kMixed))->attach(memory, mapping.bias);
    // As for a plan, so that it reads nothing ahead that has no place in a sample.
    python::Layout layout = *python::layout_for(image->version, image->table);
    auto state =
        python::Threads(layout, mapping.bias + raw(image->runtime)).find(memory, thread, true);
    thread.plan_result = state ? state->address : 0;
    if (!runtime || !state || !(*runtime)->capture(memory, thread)) return false;
    (*runtime)->decode(memory, thread.frames, {}, true);
    std::puts(format("python {:x} {:x} {:x} {:x} {}", image->version, thread.own_tid,
                     mapping.bias + raw(image->runtime), mapping.bias + image->interleaving.loop,
                     image->version >= 0x030d0000 ? to_hex(image->table) : "")
                  .c_str());
    for (Address target : image->interleaving.jump_targets) {
        if (std::ranges::any_of(thread.frames, [&](const NativeFrame& frame) {
                return mapping.bias + target - frame.function < frame.function_end - frame.function;
            }))
            std::puts(format("jump {:x}", mapping.bias + target).c_str());
    }
    return true;
}

bool read_ruby(const tracking::Mapping& mapping, NativeThread thread, LoggedMemory& memory) {
    std::shared_ptr<ruby::Binary> binary = ruby::Binary::of(*mapping.module);
    if (!binary) return false;
    ruby::Image& image = binary->image();
    image.bias = mapping.bias;
    image.layout = *ruby::layout_for(binary->version());
    // The search for the roots reads all of Ruby's variables, so it stays out of the log.
    if (!ruby::Vm::attach(memory.real, image)) return false;
    auto vm = ruby::Vm::attach(memory, image);
    if (!vm || !(*vm)->capture(memory, thread.tid, thread.stack_pointer, true)) return false;
    (*vm)->merge(memory, thread.frames, {}, Mode::kMixed, true);
    std::puts(format("ruby {} {:x} {:x}", binary->version(), image.bias + raw(image.roots[0]),
                     image.bias + raw(image.roots[1]))
                  .c_str());
    return true;
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): the runtime has accepted the version already.
int main(int count, char** words) {
    auto pid = static_cast<uint32_t>(count == 2 ? parse_number(words[1]).value_or(0) : 0);
    auto debugger = debugger::Debugger::create();
    auto position = debugger ? (*debugger)->peek({pid, pid}) : std::nullopt;
    if (!position) return 2;
    Nowhere nowhere;
    tracking::Tracker tracker(nowhere, {});
    tracker.adopt(pid, std::array{pid}, 0);
    ProcessRuntimes found({ruby::runtime_kind({}), python::runtime_kind(Mode::kMixed)}, **debugger,
                          tracker, real_clock());
    found.update({pid, pid}, true);
    AttachedRuntime* attached = found.of(pid);
    if (attached == nullptr) return 1;

    ThreadMemory real(**debugger, {pid, pid});
    const tracking::AddressSpace& space = tracker.find(pid)->space;
    NativeTrail trail(space, *attached);
    std::vector<Address> addresses(kKiB);
    unwind::walk_exactly<unwind::NativeArch>(position->registers, StackWords{&real}, trail,
                                             addresses);
    std::vector<NativeFrame> natives = trail.finish();

    LoggedMemory memory(real);
    const auto& mapping = *std::ranges::find_if(
        space.mappings(), [&](const auto& candidate) { return attached->is_in(candidate); });
    NativeThread thread = attached->describe(**debugger, {pid, pid}, position->registers, true);
    thread.frames = natives;
    if (!read_python(mapping, thread, memory) && !read_ruby(mapping, thread, memory)) return 1;
    for (const NativeFrame& frame : natives) print_native(frame, space);
    for (const std::string& line : memory.lines) std::puts(line.c_str());
}
