#include "debuginfo/listing/decoded_code.hpp"

#include "base/byte_reader.hpp"
#include "base/byte_writer.hpp"
#include "debuginfo/demangle.hpp"
#include "debuginfo/isolation/isolation.hpp"
#include "debuginfo/listing/references.hpp"
#include "debuginfo/readers/llvm.hpp"
#include "debuginfo/symbolizer.hpp"
#include "object/elf/symbols.hpp"

namespace sonde::debuginfo {
namespace {

/// Instructions that read memory, by its address.
using Loads = HashMap<uint64_t, std::vector<DecodedCode::Instruction*>>;

/// Rust, and C with -fno-plt, call functions through the global offset table. This gives such
/// instructions their targets. If the table cannot be read they keep none.
void follow_slots(const object::ObjectFile& file, const Loads& loads) {
    const auto* elf = file.as<object::Elf>();
    if (elf == nullptr || loads.empty()) return;
    auto job = IsolatedJob::start(file.source().files(), [&] {
        Buffer answer;
        object::for_each_slot(*elf, [&](const object::Slot& slot) {
            if (!loads.contains(raw(slot.address))) return;
            append_uleb(answer, raw(slot.address));
            append_uleb(answer, raw(slot.target));
            append_block(answer, as_bytes(demangle(slot.name)));
        });
        return answer;
    });
    auto answer = job ? job->finish([] {}) : job.error();
    if (!answer) return;
    for (ByteReader reader(*answer); !reader.done();) {
        auto found = loads.find(reader.uleb());
        ImageAddress target{reader.uleb()};
        std::string_view name = as_text(reader.block());
        if (found == loads.end()) continue;
        for (DecodedCode::Instruction* instruction : found->second) {
            instruction->imported = name;
            if (name.empty()) instruction->target = target;
        }
    }
}

void resolve_reference(const object::ObjectFile& file, DecodedCode::Instruction& instruction,
                       Loads& loads) {
    using enum Reference::Kind;
    auto reference = find_reference(file.cpu(), instruction.text,
                                    file.image_base() + raw(instruction.range.start),
                                    static_cast<uint32_t>(instruction.range.size));
    if (!reference) return;
    if (reference->position != std::string_view::npos)
        instruction.text.replace(reference->position, std::string::npos,
                                 format("{:#x}", reference->address));
    ImageAddress address = file.from_link_address(reference->address);
    instruction.is_jump = reference->kind == kJump;
    if (reference->kind == kMemory) {
        loads[raw(address)].push_back(&instruction);
    } else if (reference->kind != kPage) {
        instruction.target = address;
    }
}

}  // namespace

Result<DecodedCode> DecodedCode::of(const profile::Library& library, const Code& code,
                                    std::span<const ImageRange> wanted, Finder& finder,
                                    Feedback& feedback) {
    // Only code: a library's data may hold secrets.
    std::vector<object::Segment> segments = code.segments;
    std::erase_if(segments, [](const object::Segment& segment) { return !segment.executable; });
    std::vector<CodePiece> pieces;
    for (ImageRange range : wanted) {
        auto bytes = read_image(*code.source, segments, range);
        if (bytes && bytes->size() == range.size)
            pieces.push_back({range.start, *std::move(bytes)});
    }
    SONDE_ASSIGN(auto texts, disassemble(code.cpu, pieces));

    DecodedCode decoded;
    Loads loads;
    for (size_t i = 0; i < pieces.size(); i++) {
        std::vector<Instruction>& instructions = decoded.ranges[pieces[i].start];
        instructions.resize(texts[i].size());
        for (size_t k = 0; k < instructions.size(); k++) {
            size_t start = texts[i][k].offset;
            size_t end = k + 1 < texts[i].size() ? texts[i][k + 1].offset : pieces[i].bytes.size();
            instructions[k] = {{ImageAddress{raw(pieces[i].start) + start}, end - start},
                               std::move(texts[i][k].text)};
            resolve_reference(*code.file, instructions[k], loads);
        }
    }
    follow_slots(*code.file, loads);

    Interned<uint64_t> addresses;
    for (auto& [start, instructions] : decoded.ranges) {
        for (Instruction& instruction : instructions) {
            addresses.intern(raw(instruction.range.start));
            if (!instruction.target) continue;
            bool is_code = std::ranges::any_of(segments, [&](const object::Segment& segment) {
                return segment.range.contains(*instruction.target);
            });
            if (is_code) addresses.intern(raw(*instruction.target));
        }
    }
    look_up(std::array{Query{library, {addresses.begin(), addresses.end()}, decoded.symbols}},
            finder, feedback);
    return decoded;
}

}  // namespace sonde::debuginfo
