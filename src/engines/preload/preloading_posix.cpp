#include "engines/preload/preloading_posix.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "os/command_environment.hpp"
#include "os/environment.hpp"
#include "os/random.hpp"

namespace sonde::engines::preload {
namespace {

namespace fs = std::filesystem;

std::string find_program(std::span<const std::string> words) {
    auto program = std::ranges::find_if_not(words, is_assignment);
    if (program == words.end()) return {};
    if (program->find('/') != std::string::npos) return *program;
    std::string search = os::value_for_command(words, "PATH");
    for (std::string_view folders = search; !folders.empty();) {
        std::string path = fs::path(take_until(folders, ':')) / *program;
        std::error_code ignored;
        if (fs::is_regular_file(path, ignored) && ::access(path.c_str(), X_OK) == 0) return path;
    }
    return {};
}

}  // namespace

std::string binary_run_by(std::span<const std::string> words) {
    constexpr int kMaxScripts = 4;
    std::string path = find_program(words);
    for (int depth = 0; depth <= kMaxScripts; depth++) {
        auto file = File::open_untrusted(path);
        auto head = file ? read_up_to(*file, 256) : file.error();
        std::string_view text = head ? as_text(*head) : "";
        if (!text.starts_with("#!")) return path;
        text.remove_prefix(2);
        path = take_word(text);
    }
    return {};
}

bool changes_identity(const std::string& path) {
    struct stat status{};
    return ::stat(path.c_str(), &status) == 0 &&
           (((status.st_mode & S_ISUID) != 0 && status.st_uid != ::getuid()) ||
            ((status.st_mode & S_ISGID) != 0 && status.st_gid != ::getgid()));
}

Result<std::string> find_library(std::string_view name) {
    std::error_code error;
    fs::path folder = fs::path(own_program()).parent_path();
    std::array places{folder, folder.parent_path() / "lib",
                      (folder / SONDE_LIB_FROM_BIN).lexically_normal()};
    for (const fs::path& place : places) {
        if (fs::exists(place / name, error)) return (place / name).string();
    }
    return fail("{} is neither in {} nor in {}", name, places.front().string(),
                places.back().string());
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
    // Other users may traverse `root` but not list it, so only those who know the random name get
    // in. Access is widened only for the superuser, since only its command can become another user.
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

}  // namespace sonde::engines::preload
