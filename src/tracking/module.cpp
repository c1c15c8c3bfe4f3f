#include "tracking/module.hpp"

#include "object/elf/name_tables.hpp"

namespace sonde::tracking {
namespace {

/// Package managers replace files, and never overwrite them.
bool is_packaged(std::string_view path) {
    return path.starts_with("/lib") ||
           (path.starts_with("/usr/") && !path.starts_with("/usr/local/"));
}

}  // namespace

unwind::Recipe Module::find_recipe(ImageAddress address, bool interrupted) {
    if (image_) return image_->find(address, interrupted);
    if (description.kind == journal::ModuleKind::kAnonymous)
        return unwind::with_arch(code_cpu, [](auto arch) { return generated_code_recipe(arch); });
    if (!file) return {.basis = unwind::Recipe::Basis::kFileMissing};
    if (elf() != nullptr && file->source().file() != nullptr && !is_packaged(description.path))
        name_tables_ = object::copy_name_tables(*elf());
    return load_image().find(address, interrupted);
}

bool Module::may_return_to(ImageAddress address) {
    if (!file) return true;
    constexpr size_t kMostRemembered = 1 << 16;
    if (follows_call_.size() == kMostRemembered) follows_call_.clear();
    auto [entry, added] = follows_call_.try_emplace(address);
    if (added) {
        Buffer code = file->read_or_empty(
            {ImageAddress{raw(address) - unwind::kLongestCall}, unwind::kLongestCall});
        entry->second =
            code.size() != unwind::kLongestCall ||
            unwind::with_arch(file->cpu(), [&](auto arch) { return arch.ends_in_call(code); });
    }
    return entry->second;
}

unwind::Image& Module::load_image() {
    if (!image_) image_ = unwind::Image::of(*file, description.path);
    return *image_;
}

Result<object::Elf> open_mapped_binary(const std::string& path, const journal::Identity& identity,
                                       std::span<const HeldFile> held) {
    const object::Elf* near_copy = nullptr;
    for (const auto& [held_path, elf] : held) {
        if (held_path != path || !elf.source().is_unchanged()) continue;
        if (identity == object::identity_of(elf)) return elf;
        // Such as a stripped one, in another container.
        if (near_copy == nullptr && object::has_identity(elf, identity)) near_copy = &elf;
    }
    if (near_copy != nullptr) return *near_copy;
    return object::open_identified(path, identity);
}

}  // namespace sonde::tracking
