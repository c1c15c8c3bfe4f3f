#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "base/own_files.hpp"
#include "base/paths.hpp"
#include "record/idle_child.hpp"
#include "record/journal_file.hpp"
#include "record/keeper.hpp"
#include "trace/tasks.hpp"

namespace sonde::record {
namespace {

bool is_in_working_folder(const std::string& path) {
    struct stat folder{};
    struct stat working{};
    return ::stat(std::string(folder_name(path)).c_str(), &folder) == 0 &&
           ::stat(".", &working) == 0 && folder.st_dev == working.st_dev &&
           folder.st_ino == working.st_ino;
}

class LinuxKeeper final : public Keeper {
public:
    LinuxKeeper(Handle journal, std::string_view stem)
        : journal_(std::move(journal)), stem_(stem) {}
    LinuxKeeper(const LinuxKeeper&) = delete;
    LinuxKeeper& operator=(const LinuxKeeper&) = delete;
    ~LinuxKeeper() override {
        if (pid_ <= 0) return;
        ::kill(pid_, SIGKILL);
        ::waitpid(pid_, nullptr, 0);
        trace::own_workers().erase(static_cast<uint32_t>(pid_));
    }

    bool start() {
        auto pipe = make_pipe();
        if (!pipe || !file_size(descriptor_path())) return false;
        pid_ = ::fork();
        if (pid_ == 0) {
            // Whoever reads Sonde's standard error to its end then finds the journal in place.
            become_idle_child("keeper", {},
                              {pipe->first.descriptor(), journal_.get(), STDERR_FILENO});
            std::ignore = read_up_to(pipe->first, 1);
            ::_exit(reveal() ? 0 : 1);
        }
        if (pid_ < 0) return false;
        // It must outlive a SIGKILL to our group.
        ::setpgid(pid_, pid_);
        trace::own_workers().insert(static_cast<uint32_t>(pid_));
        lifeline_ = std::move(pipe->second);
        return true;
    }

    Result<File> reveal() override {
        for (int number = 0;; number++) {
            std::string path = numbered_path(stem_, number, trace::kJournalEnding);
            if (::linkat(AT_FDCWD, descriptor_path().c_str(), AT_FDCWD,
                         std::string(base_name(path)).c_str(), AT_SYMLINK_FOLLOW) == 0) {
                File named(std::move(journal_), path);
                give_to_sudo_user(named);
                return named;
            }
            if (errno != EEXIST || number == kHighestNumber)
                return system_error("cannot create " + path, errno);
        }
    }

private:
    std::string descriptor_path() const { return format("/proc/self/fd/{}", journal_.get()); }

    Handle journal_;
    std::string stem_;
    pid_t pid_ = 0;
    /// The child waits for the end of this pipe.
    File lifeline_;
};

}  // namespace

std::unique_ptr<Keeper> Keeper::hide(File& journal, std::string_view stem) {
    if (!is_in_working_folder(journal.path())) return {};
    Handle nameless(::open(".", O_TMPFILE | O_RDWR | O_APPEND | O_CLOEXEC, 0600));
    Handle copy(::fcntl(nameless.get(), F_DUPFD_CLOEXEC, 0));
    if (!copy) return {};
    auto keeper = std::make_unique<LinuxKeeper>(std::move(copy), stem);
    if (!keeper->start()) return {};
    remove_own_file(journal);
    journal = File(std::move(nameless), journal.path());
    return keeper;
}

}  // namespace sonde::record
