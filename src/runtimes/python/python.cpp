#include "runtimes/python/python.hpp"

#include "runtimes/python/image.hpp"
#include "runtimes/python/runtime.hpp"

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

}  // namespace

Result<std::shared_ptr<RuntimeBinary>> make_binary(Image image, Mode mode) {
    if (image.version == 0) return fail("it is older than Python 3.9");
    SONDE_ASSIGN(Layout layout, layout_for(image.version, image.table));
    image.interleaving.mode = mode;
    return std::shared_ptr<RuntimeBinary>(
        std::make_shared<PythonBinary>(layout, image.runtime, std::move(image.interleaving)));
}

RuntimeKind runtime_kind(Mode mode) {
    auto detect = [mode](const tracking::Module& module) -> Result<std::shared_ptr<RuntimeBinary>> {
        if (auto image = Image::of(module)) return make_binary(*std::move(image), mode);
        return std::shared_ptr<RuntimeBinary>();
    };
    return {.language = std::string(kLanguage), .detect = detect, .has_plan = true};
}

}  // namespace sonde::runtimes::python
