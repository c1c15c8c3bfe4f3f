#pragma once

#include "debuginfo/library_files.hpp"
#include "debuginfo/resolve.hpp"
#include "debuginfo/servers/downloads.hpp"

namespace sonde::debuginfo {

/// A library's code, from a file that has that library's id.
struct Code {
    std::shared_ptr<const object::Source> source;
    std::vector<object::Segment> segments;
    journal::Cpu cpu = journal::Cpu::kUnknown;
    /// The file that the others are of.
    object::ObjectPointer file;
};

/// Finds the files of libraries in all the places that the options name, the local ones first.
class Finder {
public:
    Finder(const Options& options, Feedback& feedback);
    Finder(const Finder&) = delete;
    Finder& operator=(const Finder&) = delete;

    /// Debug info if there is any, else a Breakpad file, else the binary's own tables.
    Result<SymbolSource> find_symbols(const profile::Library& library);
    Result<Code> find_code(profile::Library library);
    /// The binary at `path`, or a copy of it.
    Result<object::Elf> find_elf(const std::string& path, const journal::Identity& identity);
    const object::DebugFiles& debug_files() const { return debug_files_; }
    /// About servers.
    std::vector<std::string> take_warnings() { return downloads_.take_warnings(); }

private:
    enum class Role : uint8_t { kBinary, kDebugInfo };

    void offer_files_in(const std::string& folder);
    void offer(const std::vector<std::shared_ptr<object::Source>>& sources);
    std::optional<object::Elf> download_elf(const Buffer& build_id, std::string_view part);
    Result<SymbolSource> find_native_symbols(const profile::Library& library);
    /// Null if there is none.
    object::ObjectPointer find_pe_or_mach_o(const profile::Library& library, Role role);
    std::shared_ptr<object::Source> find_breakpad(const profile::Library& library);

    const Options& options_;
    Downloads downloads_;
    object::DebugFiles debug_files_;
    /// The paths of the files under the symbol folders that are not ELF, by their debug ids.
    std::multimap<std::string, std::string> offered_;
    /// The name of the library that is being looked for.
    std::string title_;
};

}  // namespace sonde::debuginfo
