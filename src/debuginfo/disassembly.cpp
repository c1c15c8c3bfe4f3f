#include "base/byte_reader.hpp"
#include "base/byte_writer.hpp"
#include "debuginfo/isolation/isolation.hpp"
#include "debuginfo/readers/llvm.hpp"

namespace sonde::debuginfo {

Result<std::vector<std::vector<Instruction>>> disassemble(journal::Cpu cpu,
                                                          std::span<const CodePiece> pieces) {
    // For each piece, the child's answer has an error, which may be empty, and then a block with
    // each offset and text.
    auto work = [&] {
        Buffer answer;
        for (const CodePiece& piece : pieces) {
            auto decoded = decode_instructions(cpu, piece.bytes, piece.start);
            append_block(answer, as_bytes(decoded ? "" : decoded.error().message));
            if (!decoded) break;
            Buffer block;
            for (const Instruction& instruction : *decoded) {
                append_uleb(block, instruction.offset);
                append_block(block, as_bytes(instruction.text));
            }
            append_block(answer, block);
        }
        return answer;
    };
    SONDE_ASSIGN(IsolatedJob job, IsolatedJob::start({}, work));
    SONDE_ASSIGN(Buffer answer, job.finish([] {}));
    ByteReader reader(answer);
    std::vector<std::vector<Instruction>> lists(pieces.size());
    for (std::vector<Instruction>& instructions : lists) {
        if (Bytes error = reader.block(); !error.empty()) return Error{std::string(as_text(error))};
        for (ByteReader block(reader.block()); !block.done();)
            instructions.push_back({block.uleb(), std::string(as_text(block.block()))});
    }
    return lists;
}

Result<std::vector<Instruction>> disassemble(journal::Cpu cpu, Bytes code, ImageAddress start) {
    SONDE_ASSIGN(auto lists,
                 disassemble(cpu, std::array{CodePiece{start, {code.begin(), code.end()}}}));
    return std::move(lists[0]);
}

}  // namespace sonde::debuginfo
