// Prints what Sonde reads of a Ruby whose main thread waits, for unit/ruby_test.cpp to replay.
// Usage: record_ruby PID. The samples are of `ruby cases.rb waits`.
#include <cstdio>
#include <set>

#include "engines/suspend/rubies.hpp"
#include "unwind/arch.hpp"

using namespace sonde;
using namespace sonde::engines::suspend;

namespace {

struct Nowhere final : journal::EventSink {
    void write(const journal::Event& /*event*/) override {}
};

struct LoggedMemory final : ruby::Memory {
    explicit LoggedMemory(ruby::Memory& memory) : real(memory) {}
    bool read(std::span<const ruby::Piece> pieces) override {
        if (!real.read(pieces)) return false;
        for (auto [start, room] : pieces)
            lines.insert(format("memory {:x} {}", start, to_hex(room)));
        return true;
    }

    ruby::Memory& real;
    std::set<std::string> lines;
};

struct StackWords {
    bool read(Address address, uint64_t& word) const { return word = memory->word(address), true; }

    ruby::Memory* memory;
};

void print_native(const ruby::NativeFrame& frame, const tracking::AddressSpace& space) {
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

}  // namespace

int main(int count, char** words) {
    auto pid = static_cast<uint32_t>(count == 2 ? parse_number(words[1]).value_or(0) : 0);
    auto debugger = debugger::Debugger::create();
    auto position = debugger ? (*debugger)->peek({pid, pid}) : std::nullopt;
    if (!position) return 2;
    Nowhere nowhere;
    tracking::Tracker tracker(nowhere, {});
    tracker.adopt(pid, std::array{pid}, 0);
    Rubies rubies(**debugger, tracker, {});
    rubies.update({pid, pid}, true);
    RubyProcess* process = rubies.of(pid);
    if (process == nullptr) return 1;

    ThreadMemory real(**debugger, {pid, pid});
    const tracking::AddressSpace& space = tracker.find(pid)->space;
    ruby::NativeTrail trail(space, *process->binary);
    std::vector<Address> addresses(kKiB);
    unwind::walk_exactly<unwind::NativeArch>(position->registers, StackWords{&real}, trail,
                                             addresses);
    std::vector<ruby::NativeFrame> natives = trail.finish();

    LoggedMemory memory(real);
    ruby::Image& image = process->binary->image();
    auto vm = ruby::Vm::attach(memory, image);
    if (!vm || !(*vm)->capture(memory, pid, natives.back().stack_pointer, true)) return 1;
    (*vm)->merge(memory, natives, {}, ruby::Mode::kMixed, true);
    std::puts(format("ruby {} {:x} {:x}", process->binary->version(),
                     image.bias + raw(image.roots[0]), image.bias + raw(image.roots[1]))
                  .c_str());
    for (const ruby::NativeFrame& frame : natives) print_native(frame, space);
    for (const std::string& line : memory.lines) std::puts(line.c_str());
}
