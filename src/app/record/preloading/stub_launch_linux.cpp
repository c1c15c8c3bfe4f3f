#include <elf.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>

#include "app/launch/command.hpp"
#include "app/record/preloading/preloading_posix.hpp"
#include "app/record/preloading/stub_launch.hpp"
#include "base/byte_reader.hpp"
#include "engines/stub/invitation.hpp"
#include "in_process/signals/cpu_timer.hpp"
#include "object/elf.hpp"
#include "unwind/arch.hpp"

namespace sonde::record {
namespace {

bool gains_privileges(const std::string& path) {
    return changes_identity(path) ||
           (::getuid() != 0 && ::getxattr(path.c_str(), "security.capability", nullptr, 0) > 0);
}

/// A Go program without cgo may have an interpreter all the same.
bool needs_any_library(const object::Elf& elf) {
    auto dynamic = std::ranges::find(elf.segments(), uint32_t{PT_DYNAMIC}, &object::Segment::type);
    auto entries = dynamic != elf.segments().end() ? elf.read(dynamic->range) : Buffer();
    for (ByteReader reader(entries ? Bytes(*entries) : Bytes()); !reader.done();) {
        if (reader.read<Elf64_Dyn>().d_tag == DT_NEEDED) return true;
    }
    return false;
}

Result<> check_program(const std::string& path, const engines::stub::Settings& settings) {
    if (gains_privileges(path))
        return fail(
            "{} is setuid, setgid or has file capabilities, so the loader ignores LD_PRELOAD",
            path);
    auto elf = object::Elf::open(path);
    if (!elf) return {};
    if (elf->cpu() != unwind::kNativeCpu || !elf->is_64_bit())
        return fail("{} is not a 64-bit program for this CPU", path);
    auto interpreter =
        std::ranges::find(elf->segments(), uint32_t{PT_INTERP}, &object::Segment::type);
    if (interpreter == elf->segments().end()) {
        // The loader itself has none either.
        return base_name(path).starts_with("ld-")
                   ? Result<>()
                   : fail("{} is linked statically, so it loads no library", path);
    }
    if (!needs_any_library(*elf)) return fail("{} does not use libc", path);
    auto name = elf->read(interpreter->range);
    std::string loader(name ? as_text(*name).substr(0, as_text(*name).find('\0')) : "");
    if (loader.find("ld-musl") != std::string::npos)
        return fail("{} uses musl, and the library needs glibc", path);
    if (struct stat status{};
        ::stat(loader.c_str(), &status) == 0 &&
        (status.st_dev != settings.loader_device || status.st_ino != settings.loader_inode))
        return fail("{} has a dynamic loader of its own, {}", path, loader);
    return {};
}

/// The command's own LD_PRELOAD. One that is set to nothing must be put back too.
std::optional<std::string> own_preload(std::span<const std::string> words) {
    auto assignments = std::span(words.begin(), std::ranges::find_if_not(words, is_assignment));
    bool is_set = std::getenv("LD_PRELOAD") != nullptr ||
                  std::ranges::any_of(assignments, [](const std::string& word) {
                      return word.starts_with(engines::stub::kPreloadVariable);
                  });
    return is_set ? std::optional(launch::value_for_command(words, "LD_PRELOAD")) : std::nullopt;
}

void add_stub_variables(std::vector<std::string>& words, const std::string& library,
                        const engines::stub::Invitation& invitation) {
    using namespace engines::stub;
    InvitationText text = encode(invitation);
    std::vector<std::string> variables{
        format("{}{}", kPreloadVariable, library),
        format("{}{}", kInvitationVariable, std::string_view(text.data(), text.size()))};
    if (auto own = own_preload(words)) {
        variables[0] += ":" + *own;
        variables.push_back(format("{}{}{}", kSavedPrefix, kPreloadVariable, *own));
    }
    words.insert(std::ranges::find_if_not(words, is_assignment), variables.begin(),
                 variables.end());
}

}  // namespace

Result<StubLaunch> prepare_stub(std::vector<std::string>& words, const Options& options,
                                Feedback& feedback) {
    if (rlimit limit{};
        ::getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur < engines::stub::kLeastAddressSpace)
        return fail("ulimit -v leaves the command too little to share: it must be at least {}",
                    size_text(engines::stub::kLeastAddressSpace));
    bool has_heap = options.heap_interval != 0;
    Nanoseconds interval =
        options.rate != 0 ? std::max(interval_of(options.rate), in_process::tick()) : 0;
    SONDE_ASSIGN(auto segments,
                 engines::stub::Segments::create({.counts_mappings = options.counts_mappings,
                                                  .heap_interval = options.heap_interval},
                                                 interval));
    SONDE_TRY(check_program(binary_run_by(words), segments.settings()));
    SONDE_ASSIGN(std::string path,
                 find_library(has_heap ? "libsonde-stub-heap.so" : "libsonde-stub.so"));
    // If the loader could not read it, it would say so on the command's stderr.
    SONDE_ASSIGN(File library, File::open(path));
    if (path.find_first_of(" :$") != std::string::npos)
        path = engines::stub::path_to_own(library.descriptor());
    add_stub_variables(words, path, segments.invitation());
    if (interval != 0 && interval != interval_of(options.rate) && options.has_rate)
        feedback.note(format("sampling at {:.0f} Hz, the most that this system's timers allow",
                             rate_of(interval)));
    return StubLaunch{std::move(segments), interval, std::move(library)};
}

}  // namespace sonde::record
