#include "tracking/address_space.hpp"

#include <algorithm>
#include <atomic>

#include "object/elf/go_table.hpp"
#include "tracking/generated_code.hpp"
#include "tracking/modules.hpp"

namespace sonde::tracking {
namespace {

/// Whether `file` is a part of `elf` if that is loaded with `bias`.
bool fits_bias(const MappedFile& file, const object::Elf& elf, uint64_t bias) {
    return std::ranges::any_of(elf.segments(), [&](const object::Segment& segment) {
        return segment.overlaps(file.offset, file.size) &&
               raw(segment.address_of(file.offset)) + bias == file.start;
    });
}

bool shows_same_code(const Mapping& known, const MappedFile& scanned) {
    if (known.is_anonymous() || has_no_file(scanned))
        return known.is_anonymous() && has_no_file(scanned);
    const object::Elf* elf = known.module->elf();
    if (elf == nullptr || known.is_vdso())
        return known.module->description.path == without_deleted_mark(scanned.path);
    // Overlay file systems put a number of their own in the upper half.
    bool is_same_file = static_cast<uint32_t>(elf->source().status().inode) ==
                            static_cast<uint32_t>(scanned.inode) ||
                        known.module->description.path == without_deleted_mark(scanned.path);
    return is_same_file && fits_bias(scanned, *elf, known.bias);
}

/// A binary is one module when the kernel reports it by its build id, and another in a scan.
bool is_replacement(const Mapping& old, const Mapping& mapping) {
    return old.replaces_binary ||
           (!old.is_anonymous() &&
            (old.bias != mapping.bias ||
             old.module->description.path != mapping.module->description.path ||
             old.module->description.identity != mapping.module->description.identity));
}

}  // namespace

Mapping Mapping::of(const MappedFile& file, std::shared_ptr<Module> module) {
    uint64_t first =
        module->description.kind == journal::ModuleKind::kAnonymous ? file.start : raw(file.offset);
    if (module->file) {
        auto located = module->file->mapping_start(file.offset, file.size);
        if (located) first = raw(*located);
    }
    return {file.start, file.start + file.size, file.start - first, std::move(module),
            file.is_copy};
}

std::span<const Mapping> AddressSpace::overlapping(Address start, Address end) const {
    auto first = std::ranges::upper_bound(mappings_, start, {}, &Mapping::end);
    return {first, std::ranges::lower_bound(first, mappings_.end(), end, {}, &Mapping::start)};
}

void AddressSpace::map(const MappedFile& file, std::shared_ptr<Module> module) {
    Mapping mapping = Mapping::of(file, std::move(module));
    // Two segments of code can lie in the same page of the file. The loader maps the lower one
    // first.
    auto above = std::ranges::lower_bound(mappings_, mapping.start, {}, &Mapping::start);
    if (const object::Elf* elf = mapping.module->elf();
        elf != nullptr && above != mappings_.begin()) {
        const Mapping& below = *(above - 1);
        if (below.module == mapping.module && below.end <= mapping.start &&
            fits_bias(file, *elf, below.bias))
            mapping.bias = below.bias;
    }
    map(std::move(mapping));
}

/// A JIT may make tens of thousands of mappings, and each insertion would move all those above it.
void AddressSpace::join_anonymous_neighbours(Mapping& mapping) const {
    constexpr size_t kManyMappings = 4096;
    uint64_t reach = mappings_.size() > kManyMappings ? kMiB : 1;
    std::span below = overlapping(mapping.start - std::min(reach, mapping.start), mapping.start);
    std::span above = overlapping(mapping.end, mapping.end + std::min(reach, ~mapping.end));
    if (!below.empty() && below.back().module == mapping.module) mapping.start = below.back().start;
    if (!above.empty() && above.front().module == mapping.module) mapping.end = above.front().end;
}

void AddressSpace::map(Mapping mapping) {
    if (mapping.end <= mapping.start) return;
    static std::atomic<uint64_t> last_version = 1;
    version_ = last_version.fetch_add(1, std::memory_order_relaxed) + 1;

    if (mapping.module) {
        if (mapping.is_anonymous()) join_anonymous_neighbours(mapping);
        for (const Mapping& old : overlapping(mapping.start, mapping.end))
            mapping.replaces_binary |= is_replacement(old, mapping);
    }
    auto first = std::ranges::upper_bound(mappings_, mapping.start, {}, &Mapping::end);
    auto last = std::ranges::lower_bound(mappings_, mapping.end, {}, &Mapping::start);
    std::vector<Mapping> pieces;
    if (first != last && first->start < mapping.start)
        pieces.emplace_back(*first).end = mapping.start;
    Address end = mapping.end;
    if (mapping.module) pieces.push_back(std::move(mapping));
    if (first != last && (last - 1)->end > end) pieces.emplace_back(*(last - 1)).start = end;
    if (last - first == std::ssize(pieces)) {
        std::ranges::move(pieces, first);
    } else {
        mappings_.insert(mappings_.erase(first, last), pieces.begin(), pieces.end());
    }
}

AddressSpace::Agreement AddressSpace::compare(const MappedFile& scanned) const {
    uint64_t covered = 0;
    Address end = scanned.start + scanned.size;
    bool has_anonymous = false;
    for (const Mapping& known : overlapping(scanned.start, end)) {
        bool is_same = shows_same_code(known, scanned);
        if (!is_same && !known.is_anonymous()) return Agreement::kOther;
        has_anonymous |= !is_same;
        covered += std::min(known.end, end) - std::max(known.start, scanned.start);
    }
    if (has_anonymous) return Agreement::kAnonymous;
    return covered == scanned.size ? Agreement::kSame : Agreement::kUnknown;
}

AddressSpace AddressSpace::confirmed_by(std::span<const MappedFile> scan) const {
    AddressSpace confirmed;
    confirmed.generated_ = generated_;
    for (const MappedFile& scanned : scan) {
        for (Mapping known : overlapping(scanned.start, scanned.start + scanned.size)) {
            if (known.replaces_binary || !shows_same_code(known, scanned)) continue;
            known.start = std::max(known.start, scanned.start);
            known.end = std::min(known.end, scanned.start + scanned.size);
            confirmed.map(std::move(known));
        }
    }
    return confirmed;
}

void AddressSpace::note_replacements_since(const AddressSpace& old) {
    for (Mapping& mapping : mappings_) {
        for (const Mapping& earlier : old.overlapping(mapping.start, mapping.end))
            mapping.replaces_binary |= is_replacement(earlier, mapping);
    }
}

[[gnu::hot]] const Mapping* AddressSpace::mapping_at(Address address) const {
    auto found = std::ranges::upper_bound(mappings_, address, {}, &Mapping::end);
    return found != mappings_.end() && found->start <= address ? &*found : nullptr;
}

unwind::Recipe AddressSpace::find(Address address, bool interrupted) const {
    const Mapping* mapping = mapping_at(address);
    if (mapping == nullptr) return {};
    return mapping->module->find_recipe(ImageAddress{address - mapping->bias}, interrupted);
}

bool AddressSpace::has_go_code() const {
    return std::ranges::any_of(mappings_, [](const Mapping& mapping) {
        return mapping.module->elf() != nullptr && object::is_go(*mapping.module->elf());
    });
}

bool AddressSpace::may_return_to(Address address) const {
    const Mapping* mapping = mapping_at(address - 1);
    return mapping != nullptr &&
           mapping->module->may_return_to(ImageAddress{address - mapping->bias});
}

std::optional<unwind::Rule> AddressSpace::examine_generated(Address address,
                                                            bool interrupted) const {
    return generated_ ? generated_->rule_at(address, interrupted) : std::nullopt;
}

void AddressSpace::read_code_from(uint32_t pid) {
    if (!generated_ || generated_->pid() != pid) generated_ = std::make_shared<GeneratedCode>(pid);
}

}  // namespace sonde::tracking
