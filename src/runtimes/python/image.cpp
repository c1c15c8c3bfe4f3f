#include "runtimes/python/image.hpp"

#include <algorithm>

#include "object/elf/symbols.hpp"
#include "unwind/arch.hpp"

namespace sonde::runtimes::python {
namespace {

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

}  // namespace

std::optional<Image> Image::of(const tracking::Module& module) {
    // Reading the symbols of every library would slow down all recordings.
    std::string_view name = base_name(module.description.path);
    bool is_python_itself = name.starts_with("python") || name.starts_with("libpython");
    bool is_library = name.find(".so") != std::string_view::npos;
    if (module.elf() == nullptr || module.file->cpu() != unwind::kNativeCpu ||
        (is_library && !is_python_itself))
        return std::nullopt;
    const object::Elf& elf = *module.elf();
    // The last two were added in 3.10 and in 3.9, which do not export their version.
    enum : uint8_t { kLoop, kRuntime, kVersion, kSince310, kSince39 };
    constexpr std::array<std::string_view, 5> kNames{
        "_PyEval_EvalFrameDefault", "_PyRuntime", "Py_Version", "PyGC_Enable", "PyFrame_GetCode"};
    std::vector<std::optional<ImageRange>> found = object::find_exported(elf, kNames);
    if (!found[kLoop]) return std::nullopt;
    if (!found[kRuntime] || !found[kSince39]) return Image{};

    constexpr uint32_t kVersion39 = 0x030900f0;
    constexpr uint32_t kVersion310 = 0x030a00f0;
    constexpr uint64_t kLargestTable = kKiB;
    Image image{
        .version = found[kSince310] ? kVersion310 : kVersion39,
        .runtime = found[kRuntime]->start,
        .table = elf.read_or_empty({found[kRuntime]->start, kLargestTable}),
        .interleaving = {.is_embedded = !is_python_itself, .loop = raw(found[kLoop]->start)}};
    if (found[kVersion]) {
        image.version = Fields{elf.read_or_empty({found[kVersion]->start, kWord})}.at<uint32_t>(0);
    } else if (elf.cpu() == journal::Cpu::kAmd64) {
        // Only these versions have no anchors, which would show the parts of the loop.
        image.interleaving.jump_targets = find_far_jumps(elf, *found[kLoop]);
    }
    return image;
}

}  // namespace sonde::runtimes::python
