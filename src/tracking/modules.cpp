#include "tracking/modules.hpp"

#include <algorithm>

#include "object/mach_o/mach_o.hpp"
#include "object/pe/pe.hpp"
#include "os/clock.hpp"
#include "tracking/system.hpp"

namespace sonde::tracking {
namespace {

/// Modules that no process maps are kept, since the next compiler in a build maps the same ones.
/// These bound the descriptors and tables that this costs.
constexpr size_t kSweepEvery = 256;
constexpr size_t kMaxRetired = 4096;

bool is_the_mapped_file(const object::Elf& elf, const MappedFile& file) {
    const FileStatus& status = elf.source().status();
    if (!file.build_id.empty()) {
        // A time in the future is another machine's clock, not a write since the mapping.
        bool written_since = status.modified > file.wall_time && status.modified <= wall_now();
        return elf.build_id() == file.build_id && !written_since;
    }
    // Overlay file systems put a number of their own in the upper half.
    if (static_cast<uint32_t>(status.inode) != static_cast<uint32_t>(file.inode)) return false;
    // Deleting a file moves `changed` too, but leaves its content alone.
    return (status.deleted ? status.modified : status.changed) <= file.wall_time;
}

/// Neither written to, nor moved or deleted to make way for another file.
bool is_untouched(const object::Source& source) {
    if (source.file() == nullptr) return true;
    auto now = source.file()->status();
    return now && now->changed == source.status().changed;
}

/// Containers can have different files with one path and build id, such as a stripped copy or a
/// forgery. Returns what tells the mapped one from `known`; empty if it is that, or out of reach.
std::string other_copy_key(const MappedFile& file, const std::string& path,
                           const object::Source& known) {
    if (file.build_id.empty() || known.file() == nullptr) return {};
    for (const std::string& route : candidate_paths(file, path)) {
        // The routes from here on do not lead through the process's mount namespace.
        if (route == path) break;
        auto source = object::Source::open(route);
        if (!source) continue;
        const FileStatus& status = (*source)->status();
        if (status.device == known.status().device && status.inode == known.status().inode) break;
        return format(" on {} {}", status.device, status.inode);
    }
    return {};
}

void append_held_files(const Module& module, std::vector<HeldFile>& files) {
    if (module.declared_in == 0 || module.elf() == nullptr) return;
    files.push_back({module.description.path, *module.elf()});
    if (module.name_tables()) files.push_back({module.description.path, *module.name_tables()});
}

}  // namespace

bool has_no_file(const MappedFile& file) {
    return !file.is_image() && file.path != object::kVdsoPath &&
           (file.path.starts_with('[') || is_anonymous_code(file.path));
}

std::optional<object::Elf> open_mapped(const MappedFile& file) {
    std::string path(without_deleted_mark(file.path));
    if (path == object::kVdsoPath) {
        // A 32-bit process has a different one.
        auto vdso = object::open_vdso();
        return vdso && file.start > UINT32_MAX ? std::optional(*std::move(vdso)) : std::nullopt;
    }
    for (const std::string& route : candidate_paths(file, path)) {
        auto elf = object::Elf::open(route);
        if (!elf || !is_the_mapped_file(*elf, file)) continue;
        // That route is in our own mount namespace, which the process may not share.
        if (route != path || !is_on_another_device(elf->source(), file)) return *std::move(elf);
    }
    return std::nullopt;
}

Modules::Modules(Archive* archive)
    : archive_(archive), anonymous_(std::make_shared<Module>()), sweep_at_(kSweepEvery) {
    kernel_.description = {.id = next_id_++,
                           .kind = journal::ModuleKind::kKernel,
                           .path = "[kernel]",
                           .identity = {is_live() ? object::kernel_build_id() : Buffer()},
                           .boot_id = is_live() ? object::boot_id() : ""};
    anonymous_->description = {
        .id = next_id_++, .kind = journal::ModuleKind::kAnonymous, .path = "[anon]"};
    if (!is_live()) anonymous_->code_cpu = archive->cpu();
}

std::shared_ptr<Module> Modules::identify(const MappedFile& file) {
    if (has_no_file(file)) return anonymous_;
    if (known_.size() >= sweep_at_) forget_unmapped();
    if (file.image_kind == object::Kind::kPe) return identify_pe(file);
    if (file.image_kind == object::Kind::kMachO) return identify_mach_o(file);

    std::string path(without_deleted_mark(file.path));
    std::string key =
        format("{} {}:{} {} {} {} {}", to_hex(file.build_id), file.device_major, file.device_minor,
               file.inode, is_live() ? 0 : file.inode_generation, file.start > UINT32_MAX, path);
    std::shared_ptr<Module> module = identify_elf(file, path, key);
    std::string copy =
        is_live() && module->file ? other_copy_key(file, path, module->file->source()) : "";
    if (copy.empty()) return module;
    // What is at the path now may not be what was mapped.
    std::shared_ptr<Module> other = identify_elf(file, path, key + copy);
    return other->file ? other : module;
}

std::shared_ptr<Module> Modules::identify_elf(const MappedFile& file, const std::string& path,
                                              const std::string& key) {
    std::shared_ptr<Module>& module = known_[key];
    if (module && module->file && is_untouched(module->file->source())) return module;

    auto elf = is_live() ? open_mapped(file) : archive_->find(file, path);
    // Renamed or deleted since, but still the file that processes map.
    if (module && module->file && module->file->source().is_unchanged() &&
        (!elf || module->description.identity == object::identity_of(*elf)))
        return module;
    if (module) retire(*module);
    if (elf || !module || module->file) module = add_elf(file, path, std::move(elf));
    return module;
}

std::shared_ptr<Module> Modules::identify_pe(const MappedFile& file) {
    std::shared_ptr<Module>& module = known_[format("{} {}", file.inode, file.path)];
    if (module && module->file && module->file->source().is_unchanged()) return module;
    for (const std::string& route : candidate_paths(file, file.path)) {
        auto source = object::Source::open(route);
        auto pe = source ? object::Pe::parse(*source) : std::nullopt;
        if (!pe || pe->ids().stamp != file.inode) continue;
        module = add({.path = file.path,
                      .cpu = pe->cpu(),
                      .identity = {.names = pe->ids().debug_id.empty() ? pe->ids().stamp : 0},
                      .debug_path = pe->ids().debug_path,
                      .debug_id = pe->ids().debug_id,
                      .code_id = pe->ids().code_id});
        module->file = std::make_shared<object::Pe>(*std::move(pe));
        return module;
    }
    if (!module || module->file)
        module = add({.kind = journal::ModuleKind::kUnidentified, .path = file.path});
    return module;
}

std::shared_ptr<Module> Modules::identify_mach_o(const MappedFile& file) {
    std::string uuid = to_upper(to_hex(file.build_id));
    std::shared_ptr<Module>& module = known_[format("{} {}", uuid, file.path)];
    if (module && (!module->file || module->file->source().is_unchanged())) return module;
    if (uuid.empty())
        return module = add({.kind = journal::ModuleKind::kUnidentified, .path = file.path});
    // Even where the file is gone, its id can still find a dSYM.
    auto binary = object::MachO::open(file.path, uuid + "0");
    module = add({.path = file.path,
                  .cpu = binary ? binary->cpu() : journal::Cpu::kUnknown,
                  .debug_id = uuid + "0",
                  .code_id = uuid});
    if (binary) module->file = std::make_shared<object::MachO>(*std::move(binary));
    return module;
}

std::shared_ptr<Module> Modules::add(journal::ModuleEvent description) {
    auto module = std::make_shared<Module>();
    module->description = std::move(description);
    module->description.id = next_id_++;
    return module;
}

std::shared_ptr<Module> Modules::add_elf(const MappedFile& file, std::string path,
                                         std::optional<object::Elf> elf) {
    if (!elf) {
        return add({.kind = journal::ModuleKind::kUnidentified,
                    .path = std::move(path),
                    .identity = {file.build_id}});
    }
    auto module =
        add({.path = std::move(path), .cpu = elf->cpu(), .identity = object::identity_of(*elf)});
    module->description.code_shift = elf->code_shift().value_or(0);
    module->file = std::make_shared<object::Elf>(*std::move(elf));
    return module;
}

void Modules::retire(const Module& module) {
    if (retired_.size() < std::min(kMaxRetired, descriptor_limit() / 4))
        append_held_files(module, retired_);
}

void Modules::forget_unmapped() {
    boost::unordered::erase_if(known_, [&](const auto& entry) {
        if (entry.second.use_count() > 1) return false;
        retire(*entry.second);
        return true;
    });
    sweep_at_ = known_.size() + kSweepEvery;
}

void Modules::release_unmapped() {
    forget_unmapped();
    retired_.clear();
}

std::vector<HeldFile> Modules::held_files() const {
    std::vector<HeldFile> files = retired_;
    for (const auto& [key, module] : known_) append_held_files(*module, files);
    return files;
}

}  // namespace sonde::tracking
