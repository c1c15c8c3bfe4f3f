#include <llvm-c/Disassembler.h>
#include <llvm-c/Target.h>

#include <algorithm>

#include "debuginfo/readers/llvm.hpp"

namespace sonde::debuginfo {
namespace {

/// LLVM gives some of x86's prefixes as instructions of their own.
bool ends_in_prefix(std::string_view text) {
    constexpr std::array<std::string_view, 8> kPrefixes{"lock",  "rep",     "repne",    "data16",
                                                        "rex64", "notrack", "xacquire", "xrelease"};
    return std::ranges::count(kPrefixes, text.substr(text.rfind(' ') + 1)) != 0;
}

/// With one space between any two.
void append_words(std::string_view words, std::string& text) {
    for (std::string_view word = take_word(words); !word.empty(); word = take_word(words))
        (text += text.empty() ? "" : " ") += word;
}

}  // namespace

Result<std::vector<Instruction>> decode_instructions(journal::Cpu cpu, Bytes code,
                                                     ImageAddress start) {
    using journal::Cpu;
    bool is_arm = cpu == Cpu::kArm64;
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86Disassembler();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64Disassembler();
    const char* triple = is_arm ? "aarch64" : cpu == Cpu::kI386 ? "i386" : "x86_64";
    std::unique_ptr<void, decltype(&LLVMDisasmDispose)> decoder(
        LLVMCreateDisasmCPUFeatures(triple, "", is_arm ? "+all" : "", nullptr, 0, nullptr, nullptr),
        LLVMDisasmDispose);
    if (cpu == Cpu::kUnknown || !decoder) return fail("its instruction set is not supported");
    if (!is_arm) LLVMSetDisasmOptions(decoder.get(), LLVMDisassembler_Option_AsmPrinterVariant);
    LLVMSetDisasmOptions(decoder.get(), LLVMDisassembler_Option_PrintImmHex);

    std::vector<Instruction> instructions;
    Buffer bytes(code.begin(), code.end());
    for (size_t offset = 0, size = 0; offset < bytes.size(); offset += size) {
        std::array<char, 256> buffer{};
        size = LLVMDisasmInstruction(decoder.get(), bytes.data() + offset, bytes.size() - offset,
                                     raw(start) + offset, buffer.data(), buffer.size());
        std::string text = buffer.data();
        if (size == 0) {
            size = std::min<size_t>(is_arm ? 4 : 1, bytes.size() - offset);
            text = ".byte";
            for (uint8_t byte : code.subspan(offset, size)) text += format(" {:#04x}", byte);
        }
        if (instructions.empty() || !ends_in_prefix(instructions.back().text))
            instructions.push_back({offset});
        append_words(text, instructions.back().text);
    }
    return instructions;
}

}  // namespace sonde::debuginfo
