#include "engines/stub/segments.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

#include "in_process/signals/seccomp.hpp"
#include "os/process/tasks.hpp"
#include "os/random.hpp"

namespace sonde::engines::stub {
namespace {

constexpr size_t kMostGuests = 16;
constexpr const char* kGuestFolder = "/dev/shm";

/// The dynamic loader, which the stub was built for too.
struct stat own_loader() {
    struct stat status{};
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    if (Dl_info loader{}; ::dladdr(reinterpret_cast<void*>(::getauxval(AT_BASE)), &loader) != 0)
        ::stat(loader.dli_fname, &status);
    return status;
}

uint32_t own_filter_count() {
    constexpr std::string_view kKey = "\nSeccomp_filters:";
    auto status = read_system_file("/proc/self/status");
    size_t at = status ? status->find(kKey) : std::string::npos;
    if (at == std::string::npos) return in_process::has_filter() ? 1 : 0;
    std::string_view rest = std::string_view(*status).substr(at + kKey.size());
    return static_cast<uint32_t>(parse_number(take_word(rest)).value_or(0));
}

[[noreturn]] void run_janitor(int pipe, const std::string& prefix) {
    // A new session does not get the signals that are sent to the recorder's process group.
    ::setsid();
    ::dup2(pipe, STDIN_FILENO);
    ::closefrom(STDIN_FILENO + 1);
    std::vector<uint32_t> names;
    for (uint32_t name = 0; ::read(STDIN_FILENO, &name, sizeof name) == sizeof name;)
        names.push_back(name);
    for (uint32_t name : names) remove_file(prefix + std::to_string(name));
    ::_exit(0);
}

}  // namespace

std::string path_to_own(int descriptor) {
    // /proc may number processes as an outer pid namespace does.
    std::array<char, 16> pid{};
    std::ignore = ::readlink("/proc/self", pid.data(), pid.size() - 1);
    return format("/proc/{}/fd/{}", pid.data(), descriptor);
}

Result<Segments> Segments::create(Settings settings, Nanoseconds interval) {
    struct stat loader = own_loader();
    settings.loader_device = loader.st_dev;
    settings.loader_inode = loader.st_ino;
    settings.recorder_pid = static_cast<uint32_t>(::getpid());
    SONDE_ASSIGN(std::string random, random_name(8));
    // Every segment's name contains this, so /proc/PID/maps shows whether a process is being
    // recorded.
    std::string name = format("sonde-{}-", random);
    join_path(kGuestFolder, name)
        .copy(settings.guest_prefix.data(), settings.guest_prefix.size() - 1);
    Handle memory(::memfd_create(name.c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING));
    SONDE_ASSIGN(auto first, Segment::create(std::move(memory), settings));
    if (std::string path = path_to_own(first->descriptor()); ::access(path.c_str(), W_OK) != 0)
        return system_error("the command could not open " + path, errno);
    Segments segments;
    segments.settings_ = settings;
    segments.segments_.push_back(std::move(first));
    segments.set_interval(interval);
    return segments;
}

Segments::~Segments() {
    if (to_janitor_.descriptor() < 0) return;
    // The recorder's other children may keep the pipe open, so a one-byte message ends the list
    // instead.
    std::ignore = to_janitor_.write(as_bytes("."));
    ::waitpid(janitor_, nullptr, 0);
    os::own_workers().erase(static_cast<uint32_t>(janitor_));
}

Invitation Segments::invitation() const {
    Invitation invitation{segments_[0]->token(), in_process::probe_inherited_filter(),
                          own_filter_count()};
    path_to_own(segments_[0]->descriptor())
        .copy(invitation.path.data(), invitation.path.size() - 1);
    return invitation;
}

void Segments::set_parking(uint32_t pid, bool is_on) {
    for (const auto& segment : segments_) segment->shared().set_parking(pid, is_on);
}

void Segments::set_interval(Nanoseconds interval) {
    interval_ = interval;
    for (const auto& segment : segments_) segment->shared().interval = interval;
}

Result<> Segments::start_janitor() {
    SONDE_ASSIGN(auto pipe, make_pipe());
    janitor_ = ::fork();
    if (janitor_ < 0) return system_error("cannot start a process", errno);
    if (janitor_ == 0) run_janitor(pipe.first.descriptor(), settings_.guest_prefix.data());
    os::own_workers().insert(static_cast<uint32_t>(janitor_));
    to_janitor_ = std::move(pipe.second);
    return {};
}

Segments::Ends Segments::ends() const {
    // A process moves only to later segments. Taking the ends in reverse order ensures that its
    // records in an earlier segment are read first.
    Ends ends(segments_.size());
    for (size_t i = ends.size(); i-- > 0;) ends[i] = segments_[i]->shared().sequence;
    return ends;
}

size_t Segments::drain(const Ends& ends,
                       const std::function<void(Segment&, const RecordHeader&, Bytes)>& read) {
    size_t count = 0;
    for (size_t i = 0; i < ends.size(); i++) {
        Segment& segment = *segments_[i];
        count += segment.drain(
            ends[i], [&](const RecordHeader& header, Bytes body) { read(segment, header, body); });
    }
    return count;
}

Result<> Segments::add_guest(const WantsSegmentRecord& request, uint32_t pid) {
    // Only root's processes become other users. In a user namespace the ids are the namespace's.
    auto owner = pid != 0 ? os::owner_of(pid) : std::nullopt;
    uint32_t user = ::geteuid();
    // A child of vfork that has changed its user reports under its parent's program id.
    if (user == 0) user = owner && owner->real_user != 0 ? owner->real_user : request.user;
    Result<> created = create_guest(request.user, user);
    if (created) return {};
    return within(format("programs that user {} ran are not recorded", user), created.error());
}

Result<> Segments::create_guest(uint32_t name, uint32_t user) {
    if (guests_.contains(name)) return {};
    if (guests_.size() == kMostGuests) return fail("the command has over {} users", kMostGuests);
    guests_.insert(name);
    // The command may need that space itself.
    struct statvfs disk{};
    if (::statvfs(kGuestFolder, &disk) != 0 || disk.f_bavail * disk.f_frsize < 3 * sizeof(Shared))
        return fail("{} has less than {} free", kGuestFolder, size_text(3 * sizeof(Shared)));
    if (to_janitor_.descriptor() < 0) SONDE_TRY(start_janitor());
    std::string path = format("{}{}", settings_.guest_prefix.data(), name);
    Handle file(::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!file) return system_error("cannot create " + path, errno);
    SONDE_TRY(to_janitor_.write({reinterpret_cast<const uint8_t*>(&name), sizeof name}));
    SONDE_ASSIGN(auto segment, Segment::create(std::move(file), settings_));
    segment->shared().interval = interval_;
    if (::fchown(segment->descriptor(), user, static_cast<gid_t>(-1)) != 0)
        return system_error("cannot hand over " + path, errno);
    segments_.push_back(std::move(segment));
    return {};
}

}  // namespace sonde::engines::stub
