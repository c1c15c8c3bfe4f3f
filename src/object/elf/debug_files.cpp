#include "object/elf/debug_files.hpp"

#include <algorithm>

#include "base/byte_reader.hpp"
#include "base/checksum.hpp"

namespace sonde::object {
namespace {

Buffer section_content(const Elf& elf, std::string_view name) {
    constexpr uint64_t kMaxLinkSize = 8 * kKiB;
    const Section* section = elf.section(name);
    if (section == nullptr || section->range.size > kMaxLinkSize) return {};
    auto bytes = elf.source().read(section->offset, section->range.size);
    return bytes ? *std::move(bytes) : Buffer{};
}

/// Reads all of the file, unless it is larger than `budget`, which shrinks by its size.
bool has_checksum(const Source& source, uint32_t expected, uint64_t& budget) {
    uint32_t sum = 0;
    uint64_t size = source.status().size;
    if (size > budget) return false;
    budget -= size;
    for (uint64_t offset = 0; offset < size; offset += kMiB) {
        auto part = source.read(FileOffset{offset}, std::min(kMiB, size - offset));
        if (!part) return false;
        sum = checksum(*part, sum);
    }
    return sum == expected;
}

/// What a binary says of the file that dwz has moved its shared debug info to.
struct SupplementLink {
    std::string name;
    Buffer id;
};

/// DWARF 5's form, which the supplement has too, without a name.
SupplementLink read_debug_sup(const Elf& elf) {
    Buffer content = section_content(elf, ".debug_sup");
    ByteReader reader(content);
    reader.take(3);  // The version, and whether this is the supplement.
    std::string name(reader.c_string());
    Bytes id = reader.block();
    return {std::move(name), {id.begin(), id.end()}};
}

SupplementLink read_supplement_link(const Elf& elf) {
    Buffer content = section_content(elf, ".gnu_debugaltlink");
    if (content.empty()) return read_debug_sup(elf);
    ByteReader reader(content);
    std::string name(reader.c_string());
    Bytes id = reader.take(reader.remaining());
    return {std::move(name), {id.begin(), id.end()}};
}

}  // namespace

std::vector<std::string> DebugFiles::in_roots(
    const Buffer& build_id, std::initializer_list<std::string_view> endings) const {
    std::vector<std::string> paths;
    if (build_id.size() < 2) return paths;
    std::string hex = to_hex(build_id);
    for (const std::string& root : roots_) {
        for (std::string_view ending : endings)
            paths.push_back(
                format("{}/.build-id/{}/{}{}", root, hex.substr(0, 2), hex.substr(2), ending));
    }
    return paths;
}

std::vector<std::string> DebugFiles::kallsyms_paths(const Buffer& build_id) const {
    return in_roots(build_id, {"/kallsyms"});
}

std::vector<std::string> DebugFiles::by_build_id(const Buffer& build_id) const {
    if (build_id.size() < 2) return {};
    // All but the first are where perf's cache keeps them.
    std::vector<std::string> paths = in_roots(build_id, {".debug", "/debug", "/elf", "/vdso"});
    for (const auto& [id, path] : offered_) {
        if (id == build_id) paths.push_back(path);
    }
    return paths;
}

std::optional<Elf> DebugFiles::find_package(const std::string& path) const {
    std::vector<std::string> candidates{path + ".dwp"};
    for (const std::string& root : roots_)
        candidates.push_back(format("{}/{}.dwp", root, base_name(path)));
    for (const std::string& candidate : candidates) {
        if (auto elf = Elf::open_isolated(candidate);
            elf && elf->section(".debug_cu_index") != nullptr)
            return *std::move(elf);
    }
    return std::nullopt;
}

std::optional<Elf> DebugFiles::find_copy(const Buffer& build_id) const {
    for (const std::string& candidate : by_build_id(build_id)) {
        auto elf = Elf::open_isolated(candidate);
        if (elf && elf->build_id() == build_id && elf->section(".text") != nullptr)
            return *std::move(elf);
    }
    return std::nullopt;
}

std::optional<Elf> DebugFiles::find(const std::string& path, const Buffer& build_id,
                                    const Elf* binary, uint64_t checksum_budget) const {
    Buffer link = binary != nullptr ? section_content(*binary, ".gnu_debuglink") : Buffer{};
    ByteReader reader(link);
    std::string_view linked = base_name(reader.c_string());
    reader.seek((reader.position() + 3) & ~size_t{3});
    auto sum = reader.read<uint32_t>();

    std::vector<std::string> candidates = by_build_id(build_id);
    if (reader.ok()) {
        std::string_view folder = folder_name(path);
        candidates.push_back(format("{}/{}", folder, linked));
        candidates.push_back(format("{}/.debug/{}", folder, linked));
        for (const std::string& root : roots_) {
            candidates.push_back(format("{}{}/{}", root, folder, linked));
            candidates.push_back(format("{}/{}", root, linked));
        }
    }
    for (const std::string& root : roots_) {
        candidates.push_back(format("{}/{}.debug", root, base_name(path)));
        candidates.push_back(format("{}/{}", root, base_name(path)));
    }

    std::optional<Elf> symbols_only;
    for (const std::string& candidate : candidates) {
        auto elf = Elf::open_isolated(candidate);
        if (!elf) continue;
        bool matches = !build_id.empty()
                           ? elf->build_id() == build_id
                           : reader.ok() && has_checksum(elf->source(), sum, checksum_budget);
        if (matches && elf->has_dwarf()) return *std::move(elf);
        if (matches && !symbols_only && elf->section(".symtab") != nullptr) {
            symbols_only = *std::move(elf);
        }
    }
    auto fetched = fetch_ && !build_id.empty() ? fetch_(build_id) : std::nullopt;
    return fetched ? fetched : symbols_only;
}

Result<std::optional<Elf>> DebugFiles::find_supplement(const Elf& debug,
                                                       const std::string& path) const {
    auto [name, build_id] = read_supplement_link(debug);
    if (name.empty() && build_id.empty()) return std::optional<Elf>();

    std::vector<std::string> candidates = by_build_id(build_id);
    candidates.push_back(name.starts_with('/') ? name : format("{}/{}", folder_name(path), name));
    for (const std::string& root : roots_) {
        candidates.push_back(format("{}/{}", root, base_name(name)));
    }
    for (const std::string& candidate : candidates) {
        auto elf = Elf::open_isolated(candidate);
        if (!elf || build_id.empty()) continue;
        // The other binaries that share the supplement have its id too, but with its name.
        SupplementLink own = read_debug_sup(*elf);
        if (elf->build_id() == build_id || (own.name.empty() && own.id == build_id))
            return std::optional(*std::move(elf));
    }
    if (auto fetched = fetch_ && !build_id.empty() ? fetch_(build_id) : std::nullopt)
        return fetched;
    return fail("its dwz file {} is missing or does not match", name);
}

}  // namespace sonde::object
