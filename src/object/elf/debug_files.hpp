#pragma once

#include <functional>

#include "object/identity.hpp"

namespace sonde::object {

constexpr std::string_view kSystemDebugRoot = "/usr/lib/debug";

/// Finds separate debug files, and accepts one only if its build id or checksum matches.
class DebugFiles {
public:
    /// Gets a debug file that has this build id from elsewhere.
    using Fetch = std::function<std::optional<Elf>(const Buffer& build_id)>;

    /// `roots` are laid out as /usr/lib/debug or perf's build-id cache is, or simply hold the
    /// files.
    explicit DebugFiles(std::vector<std::string> roots, Fetch fetch = nullptr)
        : roots_(std::move(roots)), fetch_(std::move(fetch)) {}

    /// Makes the ELF file at `path` a candidate for its build id, whatever its name.
    void offer(Buffer build_id, std::string path) {
        offered_.emplace_back(std::move(build_id), std::move(path));
    }

    /// The debug file of the binary recorded at `path`. `binary` is null if that is gone. Without
    /// a build id, candidates are read whole for their checksums, up to `checksum_budget` bytes in
    /// all.
    std::optional<Elf> find(const std::string& path, const Buffer& build_id, const Elf* binary,
                            uint64_t checksum_budget = 4 * kGiB) const;

    /// The file that dwz moved the shared parts of `debug` to; nothing if it names none.
    Result<std::optional<Elf>> find_supplement(const Elf& debug, const std::string& path) const;

    /// The .dwp file named after the binary at `path`. Each unit in it has an id of its own, which
    /// its reader checks.
    std::optional<Elf> find_package(const std::string& path) const;

    /// A file that has the binary's code too.
    std::optional<Elf> find_copy(const Buffer& build_id) const;
    /// Where perf's cache would have its copy of a kernel's /proc/kallsyms.
    std::vector<std::string> kallsyms_paths(const Buffer& build_id) const;

private:
    std::vector<std::string> by_build_id(const Buffer& build_id) const;
    std::vector<std::string> in_roots(const Buffer& build_id,
                                      std::initializer_list<std::string_view> endings) const;

    std::vector<std::string> roots_;
    Fetch fetch_;
    /// Build ids and paths.
    std::vector<std::pair<Buffer, std::string>> offered_;
};

}  // namespace sonde::object
