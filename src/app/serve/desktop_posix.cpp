#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <spawn.h>

#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "app/serve/desktop.hpp"
#include "os/environment.hpp"
#include "os/files/file.hpp"
#include "os/posix.hpp"
#include "os/process/tasks.hpp"
#include "os/random.hpp"

namespace sonde::serve {
namespace {

#if defined(__APPLE__)
constexpr std::string_view kOpener = "open";
#else
constexpr std::string_view kOpener = "xdg-open";
#endif

/// No shell reads `command`. Its "%s", or else a further word, is the address.
Result<> start(std::string_view command, const std::string& url) {
    std::vector<std::string> words;
    bool has_url = false;
    if (::access(std::string(command).c_str(), X_OK) == 0)
        words.emplace_back(std::exchange(command, {}));
    for (std::string word; !(word = take_word(command)).empty(); words.push_back(word)) {
        size_t at = word.find("%s");
        if (at != std::string::npos) word.replace(at, 2, url);
        has_url = has_url || at != std::string::npos;
    }
    if (words.empty()) return fail("BROWSER names no program");
    if (!has_url) words.push_back(url);
    std::vector<char*> arguments(words.size() + 1);
    for (size_t i = 0; i < words.size(); i++) arguments[i] = words[i].data();

    // In a session of its own, so that the Ctrl-C that stops the server spares it.
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    sigset_t signals{};
    ::posix_spawnattr_init(&attributes);
    ::posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    ::posix_spawnattr_setsigdefault(&attributes, &signals);
    ::posix_spawnattr_setflags(&attributes,
                               POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    int code = ::posix_spawnp(nullptr, arguments[0], &actions, &attributes, arguments.data(),
                              posix::environment());
    ::posix_spawn_file_actions_destroy(&actions);
    ::posix_spawnattr_destroy(&attributes);
    return code == 0 ? Result<>() : system_error("cannot start " + words[0], code);
}

uid_t number_in_variable(const char* name, uid_t otherwise) {
    return static_cast<uid_t>(parse_number(environment_variable(name)).value_or(otherwise));
}

/// The user who has become root to run us, or 0.
uid_t invoking_user() {
    for (const char* name : {"SUDO_UID", "PKEXEC_UID"}) {
        if (uid_t user = number_in_variable(name, 0); user != 0) return user;
    }
    const passwd* account = ::getpwnam(environment_variable("DOAS_USER").c_str());
    if (account != nullptr && account->pw_uid != 0) return account->pw_uid;
#if defined(__linux__)
    // su leaves no variable, but the shell that ran it is among our ancestors.
    for (auto ancestor = os::owner_of(own_process_id()); ancestor;
         ancestor = ancestor->parent != 0 ? os::owner_of(ancestor->parent) : std::nullopt) {
        if (ancestor->real_user != 0) return ancestor->real_user;
    }
#endif
    return 0;
}

/// Whether we are root in the login session of another user, as in a tmux that was started after
/// su.
bool is_root_in_users_session() {
    auto text = read_system_file("/proc/self/loginuid");
    uint64_t user = text ? parse_number(trimmed(*text)).value_or(0) : 0;
    return ::geteuid() == 0 && user != 0 && user != static_cast<uid_t>(-1);
}

}  // namespace

Result<> become_invoking_user() {
    uid_t user = ::geteuid() == 0 ? invoking_user() : 0;
    if (user == 0) return {};
    const passwd* account = ::getpwuid(user);
    gid_t group = account != nullptr ? account->pw_gid : user;
    if (user == number_in_variable("SUDO_UID", 0)) group = number_in_variable("SUDO_GID", group);
    if ((account != nullptr ? ::initgroups(account->pw_name, group) : ::setgroups(0, nullptr)) !=
            0 ||
        ::setgid(group) != 0 || ::setuid(user) != 0)
        return system_error(format("cannot give up root for user {}", user), errno);
    if (account != nullptr) {
        ::setenv("HOME", account->pw_dir, 1);
        for (const char* name : {"USER", "LOGNAME"}) ::setenv(name, account->pw_name, 1);
    }
    if (std::string folder = format("/run/user/{}", user); ::access(folder.c_str(), W_OK) == 0)
        ::setenv("XDG_RUNTIME_DIR", folder.c_str(), 1);
    return {};
}

Browser::~Browser() { remove_file(page_); }

bool Browser::is_at_hand() {
    return kOpener == "open" ||
           !(environment_variable("BROWSER") + environment_variable("DISPLAY") +
             environment_variable("WAYLAND_DISPLAY"))
                .empty();
}

Result<> Browser::open(const std::string& url) {
    if (is_root_in_users_session())
        return fail("the browser would run as root, so open the address yourself");
    // A browser that is a snap or a flatpak has a /tmp of its own, and may not read hidden folders.
    std::string folder = environment_variable("TMPDIR");
    std::string home = environment_variable("HOME");
    if (folder.empty() && ::access((home + "/snap").c_str(), W_OK) == 0) folder = home;
    if (!folder.starts_with('/')) folder = "/tmp";
    SONDE_ASSIGN(std::string name, random_name(6));
    SONDE_ASSIGN(File page,
                 File::create(format("{}/sonde-{}.html", folder, name), File::Access::kOwnerOnly));
    page_ = page.path();
    guardian_.emplace(page, [this] { remove_file(page_); });
    SONDE_TRY(
        page.write(as_bytes(format("<!doctype html><meta http-equiv=\"refresh\" "
                                   "content=\"0;url={0}\"><a href=\"{0}\">Sonde</a>\n",
                                   url))));
    std::string address = "file://";
    for (std::string_view rest = std::string_view(page_).substr(1); !rest.empty();)
        address += "/" + url_encoded(take_until(rest, '/'));

    std::string choices = environment_variable("BROWSER").empty() ? std::string(kOpener)
                                                                  : environment_variable("BROWSER");
    Result<> started;
    for (std::string_view rest = choices; !rest.empty();) {
        started = start(take_until(rest, ':'), address);
        if (started) break;
    }
    return started;
}

}  // namespace sonde::serve
