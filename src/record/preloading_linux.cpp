#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>

#include "engines/signal/engine.hpp"
#include "object/elf.hpp"
#include "record/preloading_posix.hpp"
#include "unwind/arch.hpp"

namespace sonde::record {
namespace {

bool gains_privileges(const std::string& path) {
    return changes_identity(path) ||
           (::getuid() != 0 && ::getxattr(path.c_str(), "security.capability", nullptr, 0) > 0);
}

Result<> check_program(const std::string& path) {
    constexpr uint32_t kInterpreter = 3;
    if (gains_privileges(path))
        return fail(
            "{} is setuid, setgid or has file capabilities, so the loader ignores LD_PRELOAD",
            path);
    auto elf = object::Elf::open(path);
    if (!elf) return {};
    if (elf->cpu() != unwind::kNativeCpu || !elf->is_64_bit())
        return fail("{} is not a 64-bit program for this CPU", path);
    auto interpreter = std::ranges::find(elf->segments(), kInterpreter, &object::Segment::type);
    if (interpreter == elf->segments().end()) {
        // The loader itself has none either.
        return base_name(path).starts_with("ld-")
                   ? Result<>()
                   : fail("{} is linked statically, so it loads no library", path);
    }
    auto loader = elf->read(interpreter->range);
    if (loader && as_text(*loader).find("ld-musl") != std::string_view::npos)
        return fail("{} uses musl, and the library needs glibc", path);
    return {};
}

}  // namespace

Result<Preloading> plan_preloading(std::span<const std::string> words, bool has_heap, double rate,
                                   const DropFolder& folder) {
    SONDE_TRY(check_program(binary_run_by(words)));
    SONDE_ASSIGN(
        std::string variable,
        put_library_first("LD_PRELOAD", words,
                          has_heap ? "libsonde-heap.so.0" : "libsonde-preload.so", folder));
    return Preloading{
        {variable}, "signal", rate != 0 ? engines::signal::SignalEngine::interval_for(rate) : 0};
}

}  // namespace sonde::record
