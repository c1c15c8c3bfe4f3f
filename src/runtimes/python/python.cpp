// Recognizing the file that holds a Python: libpython, or a program that has it linked in.
#include "runtimes/python/python.hpp"

#include <algorithm>

#include "object/elf/symbols.hpp"
#include "runtimes/python/runtime.hpp"
#include "unwind/arch.hpp"

namespace sonde::runtimes::python {
namespace {

class PythonBinary final : public RuntimeBinary {
public:
    /// The addresses in `options` are those of the image.
    PythonBinary(const Layout& layout, ImageAddress runtime, Interleaver::Options options)
        : layout_(layout), runtime_(runtime), options_(std::move(options)) {}

    bool has_started(Memory& memory, Address bias) const override {
        // Memory that cannot be read is for `attach` to report.
        Fields newest = memory.fields(bias + raw(runtime_) + layout_.runtime_interpreters, kWord);
        return newest.bytes.empty() || memory.word(newest.at(0) + layout_.interpreter_threads) != 0;
    }

    Result<std::unique_ptr<Runtime>> attach(Memory& memory, Address bias) override {
        Address runtime = bias + raw(runtime_);
        if (memory.fields(runtime, kWord).bytes.empty()) return fail("its memory cannot be read");
        bool has_thread = false;
        Threads(layout_, runtime).for_each(memory, [&](const ThreadState& thread) {
            has_thread = Memory::is_pointer(thread.handle);
            return !has_thread;
        });
        if (!has_thread)
            return fail("its threads are not laid out as in Python 3.{}", layout_.minor);
        Interleaver::Options options = options_;
        options.loop += bias;
        for (Address& target : options.jump_targets) target += bias;
        return std::unique_ptr<Runtime>(
            std::make_unique<PythonRuntime>(layout_, runtime, std::move(options)));
    }

private:
    Layout layout_;
    ImageAddress runtime_;
    Interleaver::Options options_;
};

/// Where the conditional jumps of x86-64 in `function` lead outside it, sorted. It does not decode
/// the instructions, so a few of the results are random.
std::vector<Address> find_far_jumps(const object::Elf& elf, ImageRange function) {
    constexpr uint64_t kJumpSize = 6;
    Fields code{elf.read_or_empty({function.start, std::min(function.size, kMiB)})};
    std::vector<Address> targets;
    for (uint64_t at = 0; at + kJumpSize <= code.bytes.size(); at++) {
        if (code.bytes[at] != 0x0f || code.bytes[at + 1] >> 4 != 0x8) continue;
        Address target = raw(function.start) + at + kJumpSize +
                         static_cast<uint64_t>(int64_t{code.at<int32_t>(at + 2)});
        if (!function.contains(ImageAddress{target})) targets.push_back(target);
    }
    std::ranges::sort(targets);
    return targets;
}

Result<std::shared_ptr<RuntimeBinary>> detect(const tracking::Module& module, Mode mode) {
    std::shared_ptr<RuntimeBinary> binary;
    // Reading the symbols of every library would slow down all recordings.
    std::string_view name = base_name(module.description.path);
    bool is_python_itself = name.starts_with("python") || name.starts_with("libpython");
    bool is_library = name.find(".so") != std::string_view::npos;
    if (module.elf() == nullptr || module.file->cpu() != unwind::kNativeCpu ||
        (is_library && !is_python_itself))
        return binary;
    const object::Elf& elf = *module.elf();
    // The last two were added in 3.10 and in 3.9, which do not export their version.
    enum : uint8_t { kLoop, kRuntime, kVersion, kSince310, kSince39 };
    constexpr std::array<std::string_view, 5> kNames{
        "_PyEval_EvalFrameDefault", "_PyRuntime", "Py_Version", "PyGC_Enable", "PyFrame_GetCode"};
    std::vector<std::optional<ImageRange>> found = object::find_exported(elf, kNames);
    if (!found[kLoop]) return binary;
    if (!found[kRuntime] || !found[kSince39]) return fail("it is older than Python 3.9");

    constexpr uint32_t kVersion39 = 0x030900f0;
    constexpr uint32_t kVersion310 = 0x030a00f0;
    constexpr uint64_t kLargestTable = 2 * kKiB;
    uint32_t version = found[kVersion] ? Fields{elf.read_or_empty(*found[kVersion])}.at<uint32_t>(0)
                       : found[kSince310] ? kVersion310
                                          : kVersion39;
    ImageAddress runtime = found[kRuntime]->start;
    SONDE_ASSIGN(Layout layout, layout_for(version, elf.read_or_empty({runtime, kLargestTable})));
    Interleaver::Options options{mode, !is_python_itself, raw(found[kLoop]->start)};
    if (elf.cpu() == journal::Cpu::kAmd64)
        options.jump_targets = find_far_jumps(elf, *found[kLoop]);
    binary = std::make_shared<PythonBinary>(layout, runtime, std::move(options));
    return binary;
}

}  // namespace

RuntimeKind runtime_kind(Mode mode) {
    return {.language = std::string(kLanguage),
            .detect = [mode](const tracking::Module& module) { return detect(module, mode); },
            .has_plan = true};
}

}  // namespace sonde::runtimes::python
