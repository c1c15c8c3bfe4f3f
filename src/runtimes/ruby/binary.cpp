#include "runtimes/ruby/binary.hpp"

#include <algorithm>

#include "base/byte_reader.hpp"
#include "object/elf/symbols.hpp"
#include "unwind/arch.hpp"

namespace sonde::runtimes::ruby {

std::shared_ptr<Binary> Binary::of(const tracking::Module& module) {
    // Reading the symbols of every library would slow down all recordings.
    std::string_view name = base_name(module.description.path);
    bool is_other_library =
        name.find(".so") != std::string_view::npos && name.find("ruby") == std::string_view::npos;
    if (module.elf() == nullptr || module.file->cpu() != unwind::kNativeCpu || is_other_library)
        return nullptr;
    const object::Elf& elf = *module.elf();
    constexpr std::array<std::string_view, 3> kNames{"ruby_version", "rb_during_gc", "rb_gc_count"};
    std::vector<std::optional<ImageRange>> found = object::find_exported(elf, kNames);
    auto content = [&](size_t i) {
        constexpr uint64_t kMost = 64;
        auto bytes = found[i] ? elf.read({found[i]->start, std::min(found[i]->size, kMost)})
                              : Result<Buffer>(Buffer());
        return bytes ? *bytes : Buffer();
    };
    if (!found[0] || !found[1]) return nullptr;
    auto binary = std::make_shared<Binary>();
    binary->path_ = module.description.path;
    binary->version_ = string_at(content(0), 0);
    binary->image_.collector = read_collector(content(1), content(2));
    binary->image_.has_long_mutexes = elf.cpu() == journal::Cpu::kArm64;
    for (const object::Section& section : elf.sections()) {
        if (section.name == ".bss" || section.name == ".data")
            binary->image_.data.insert(binary->image_.data.begin(), section.range);
    }
    return binary;
}

}  // namespace sonde::runtimes::ruby
