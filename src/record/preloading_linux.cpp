#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "base/random.hpp"
#include "engines/signal/engine.hpp"
#include "object/elf.hpp"
#include "record/command.hpp"
#include "record/preloading.hpp"
#include "unwind/arch.hpp"

namespace sonde::record {
namespace {

namespace fs = std::filesystem;

std::string find_program(std::span<const std::string> words) {
    auto program = std::ranges::find_if_not(words, is_assignment);
    if (program == words.end()) return {};
    if (program->find('/') != std::string::npos) return *program;
    std::string search = value_for_command(words, "PATH");
    for (std::string_view folders = search; !folders.empty();) {
        std::string path = fs::path(take_until(folders, ':')) / *program;
        std::error_code ignored;
        if (fs::is_regular_file(path, ignored) && ::access(path.c_str(), X_OK) == 0) return path;
    }
    return {};
}

bool gains_privileges(const std::string& path) {
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0) return false;
    return ((status.st_mode & S_ISUID) != 0 && status.st_uid != ::getuid()) ||
           ((status.st_mode & S_ISGID) != 0 && status.st_gid != ::getgid()) ||
           (::getuid() != 0 && ::getxattr(path.c_str(), "security.capability", nullptr, 0) > 0);
}

Result<> check_program(const std::string& path, int depth) {
    constexpr int kMaxScripts = 4;
    constexpr uint32_t kInterpreter = 3;
    auto file = File::open_untrusted(path);
    auto head = file ? read_up_to(*file, 256) : file.error();
    if (std::string_view text = head ? as_text(*head) : ""; text.starts_with("#!")) {
        text.remove_prefix(2);
        return depth < kMaxScripts ? check_program(std::string(take_word(text)), depth + 1)
                                   : Result<>();
    }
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

Result<std::string> find_library(std::string_view name) {
    std::error_code error;
    fs::path folder = fs::read_symlink("/proc/self/exe", error).parent_path();
    std::array places{folder, folder.parent_path() / "lib",
                      (folder / SONDE_LIB_FROM_BIN).lexically_normal()};
    for (const fs::path& place : places) {
        if (fs::exists(place / name, error)) return (place / name).string();
    }
    return fail("{} is neither in {} nor in {}", name, places.front().string(),
                places.back().string());
}

Result<Preloading> plan_preloading(std::span<const std::string> words, bool has_heap, double rate,
                                   const DropFolder& folder) {
    if (std::string program = find_program(words); !program.empty())
        SONDE_TRY(check_program(program, 0));
    SONDE_ASSIGN(std::string found,
                 find_library(has_heap ? "libsonde-heap.so.0" : "libsonde-preload.so"));
    SONDE_ASSIGN(std::string libraries, folder.plain_path_to(found));
    if (std::string others = value_for_command(words, "LD_PRELOAD"); !others.empty())
        libraries += ":" + others;
    return Preloading{{"LD_PRELOAD=" + libraries},
                      "signal",
                      rate != 0 ? engines::signal::SignalEngine::interval_for(rate) : 0};
}

Result<DropFolder> DropFolder::create() {
    std::error_code error;
    fs::path temporary = fs::absolute(fs::temp_directory_path(error), error);
    std::string root =
        (error || temporary.string().find_first_of(" :%") != std::string::npos ? "/tmp"
                                                                               : temporary) /
        "sonde-XXXXXX";
    if (::mkdtemp(root.data()) == nullptr) return system_error("cannot create " + root, errno);
    DropFolder folder;
    folder.root_ = root;
    SONDE_ASSIGN(std::string secret, random_name(16));
    folder.path_ = join_path(root, secret);
    // Others may pass through the root but not list it, so the name is the key. Only root's command
    // can become another user.
    bool opened = ::mkdir(folder.path_.c_str(), 0700) == 0 &&
                  (::geteuid() != 0 ||
                   (::chmod(folder.path_.c_str(), 01733) == 0 && ::chmod(root.c_str(), 0711) == 0));
    if (!opened) return system_error("cannot create a folder in " + root, errno);
    return folder;
}

DropFolder::~DropFolder() {
    std::error_code ignored;
    if (!root_.empty()) fs::remove_all(root_, ignored);
}

Result<std::string> DropFolder::plain_path_to(const std::string& library) const {
    if (library.find_first_of(" :") == std::string::npos) return library;
    std::string link = format("{}/{}", root_, base_name(library));
    if (::symlink(library.c_str(), link.c_str()) != 0)
        return system_error("cannot create " + link, errno);
    return link;
}

}  // namespace sonde::record
