#pragma once

#include "object/identity.hpp"

namespace sonde::object {

constexpr std::string_view kSystemDebugRoot = "/usr/lib/debug";

/// Finds separate debug files, and accepts one only if its build id or checksum proves the match.
class DebugFiles {
public:
    /// `roots` are laid out as /usr/lib/debug is, or simply hold the files.
    explicit DebugFiles(std::vector<std::string> roots) : roots_(std::move(roots)) {}

    /// Makes the file at `path` a candidate for its build id, whatever its name.
    void offer(const std::string& path);

    /// The debug file of the binary recorded at `path`. `binary` is null if that is gone.
    std::optional<Elf> find(const std::string& path, const Buffer& build_id,
                            const Elf* binary) const;

    /// The file that dwz moved the shared parts of `debug` to; nothing if it names none.
    Result<std::optional<Elf>> find_supplement(const Elf& debug, const std::string& path) const;

private:
    std::vector<std::string> by_build_id(const Buffer& build_id) const;

    std::vector<std::string> roots_;
    /// Build ids and paths.
    std::vector<std::pair<Buffer, std::string>> offered_;
};

/// Whether the file holds DWARF that describes code.
bool has_dwarf(const Elf& elf);

}  // namespace sonde::object
