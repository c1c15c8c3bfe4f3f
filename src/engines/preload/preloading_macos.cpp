#include <sys/stat.h>

#include "engines/preload/preloading_posix.hpp"
#include "object/mach_o/protection.hpp"
#include "os/command_environment.hpp"
#include "unwind/arch.hpp"

namespace sonde::engines::preload {
namespace {

Result<> check_binary(const std::string& path) {
    struct stat status{};
    auto source = object::Source::open(path);
    if (!source || ::stat(path.c_str(), &status) != 0) return {};
    if ((status.st_flags & SF_RESTRICTED) != 0)
        return object::Protection{object::Protection::kOfTheSystem}.check_insertion(path);
    if (changes_identity(path))
        return fail("{} is setuid or setgid, so dyld ignores DYLD_INSERT_LIBRARIES", path);
    std::vector<object::MachO> parts = object::MachO::parse(*source);
    for (const object::MachO& part : parts) {
        if (part.cpu() == unwind::kNativeCpu)
            return object::Protection::of(part).check_insertion(path);
    }
    return parts.empty() ? Result<>()
                         : fail("{} is for another CPU. Use a Sonde that is built for that", path);
}

/// "VARIABLE=...", with our library before those that the command would have there.
Result<std::string> put_library_first(const std::string& variable,
                                      std::span<const std::string> words, std::string_view library,
                                      const DropFolder& folder) {
    SONDE_ASSIGN(std::string found, find_library(library));
    SONDE_ASSIGN(std::string ours, folder.plain_path_to(found));
    std::string others = os::value_for_command(words, variable);
    return format("{}={}{}{}", variable, ours, others.empty() ? "" : ":", others);
}

}  // namespace

Result<Preloading> plan_preloading(std::span<const std::string> words, bool has_heap,
                                   const DropFolder& folder) {
    SONDE_TRY(check_binary(binary_run_by(words)));
    SONDE_ASSIGN(
        std::string variable,
        put_library_first("DYLD_INSERT_LIBRARIES", words,
                          has_heap ? "libsonde-heap.0.dylib" : "libsonde-preload.dylib", folder));
    return Preloading{.variables = {variable}};
}

}  // namespace sonde::engines::preload
