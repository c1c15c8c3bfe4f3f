#include "base/byte_reader.hpp"
#include "base/byte_writer.hpp"
#include "debuginfo/isolation/isolation.hpp"
#include "debuginfo/readers/llvm.hpp"

namespace sonde::debuginfo {

Result<std::vector<Instruction>> disassemble(journal::Cpu cpu, Bytes code, ImageAddress start) {
    // The child's answer is an error, which may be empty, and then each offset and text.
    auto work = [&] {
        auto decoded = decode_instructions(cpu, code, start);
        Buffer answer;
        append_block(answer, as_bytes(decoded ? "" : decoded.error().message));
        if (!decoded) return answer;
        for (const Instruction& instruction : *decoded) {
            append_uleb(answer, instruction.offset);
            append_block(answer, as_bytes(instruction.text));
        }
        return answer;
    };
    SONDE_ASSIGN(IsolatedJob job, IsolatedJob::start({}, work));
    SONDE_ASSIGN(Buffer answer, job.finish([] {}));
    ByteReader reader(answer);
    if (Bytes error = reader.block(); !error.empty()) return Error{std::string(as_text(error))};
    std::vector<Instruction> instructions;
    while (!reader.done())
        instructions.push_back({reader.uleb(), std::string(as_text(reader.block()))});
    return instructions;
}

}  // namespace sonde::debuginfo
