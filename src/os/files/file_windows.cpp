#include <bit>
#include <cerrno>
#include <mutex>
#include <set>

#include "os/files/file.hpp"
#include "os/files/paths.hpp"
#include "os/random.hpp"
#include "os/windows.hpp"

namespace sonde {

using namespace windows;

namespace {

constexpr size_t kMostAtOnce = 16 * kMiB;
/// To WriteFile, this offset means the end.
constexpr uint64_t kEnd = UINT64_MAX;
/// A lock bars others from the bytes that it covers, so it lies beyond any file's.
constexpr uint64_t kLockedByte = uint64_t{1} << 62;

OVERLAPPED at(uint64_t offset) {
    OVERLAPPED place{};
    place.Offset = static_cast<DWORD>(offset);
    place.OffsetHigh = static_cast<DWORD>(offset >> 32);
    return place;
}

bool is_on_disk(HANDLE handle) { return ::GetFileType(handle) == FILE_TYPE_DISK; }

/// Without an offset, from a stream.
Result<size_t> read_all(const File& file, std::optional<uint64_t> offset, std::span<uint8_t> into) {
    size_t done = 0;
    for (DWORD moved = 1; done < into.size() && moved != 0; done += moved) {
        OVERLAPPED place = at(offset.value_or(0) + done);
        if (::ReadFile(native(file.descriptor()), &into[done],
                       static_cast<DWORD>(std::min(into.size() - done, kMostAtOnce)), &moved,
                       offset ? &place : nullptr) != 0)
            continue;
        if (DWORD code = ::GetLastError(); code == ERROR_HANDLE_EOF || code == ERROR_BROKEN_PIPE)
            break;
        return failed("read", file.path());
    }
    return done;
}

/// A console takes text, whatever its code page is.
bool write_to_console(HANDLE handle, Bytes bytes) {
    constexpr size_t kMostUnits = 8 * kKiB;
    std::wstring text = wide(as_text(bytes));
    DWORD moved = 0;
    for (size_t done = 0; done < text.size(); done += moved) {
        size_t size = std::min(text.size() - done, kMostUnits);
        if (done + size < text.size() && IS_LOW_SURROGATE(text[done + size])) size--;
        if (::WriteConsoleW(handle, &text[done], static_cast<DWORD>(size), &moved, nullptr) == 0)
            return false;
    }
    return true;
}

Result<File> copy_of(HANDLE handle, std::string_view verb, const std::string& path) {
    HANDLE copy = nullptr;
    if (::DuplicateHandle(::GetCurrentProcess(), handle, ::GetCurrentProcess(), &copy, 0, FALSE,
                          DUPLICATE_SAME_ACCESS) == 0)
        return failed(verb, path);
    return File(own(copy), path);
}

Result<Handle> create_new(const std::string& path, File::Access access, DWORD flags) {
    SONDE_ASSIGN(Permission permission, Permission::create(Permission::For::kUser));
    Handle handle =
        own(::CreateFileW(long_path(path).c_str(), GENERIC_READ | GENERIC_WRITE, kShareAll,
                          access == File::Access::kOwnerOnly ? permission.attributes() : nullptr,
                          CREATE_NEW, flags, nullptr));
    if (!handle) return failed("create", path);
    return handle;
}

/// Such as \\SERVER\SHARE. Empty for any other path.
std::string share_of(std::string_view plain) {
    if (!plain.starts_with(R"(\\)") || plain.starts_with(R"(\\.\)")) return {};
    return to_upper(plain.substr(0, plain.find('\\', plain.find('\\', 2) + 1)));
}

/// Never destroyed, since libsonde's threads outlive the destructors.
struct Shares {
    std::mutex mutex;
    std::set<std::string> names;

    static Shares& trusted() {
        static auto* shares = new Shares;
        return *shares;
    }
    bool contains(const std::string& name) {
        std::scoped_lock lock(mutex);
        return names.contains(name);
    }
};

}  // namespace

void trust_place(const std::string& path) {
    std::string share = share_of(plain_path(narrow(long_path(path))));
    std::scoped_lock lock(Shares::trusted().mutex);
    if (!share.empty()) Shares::trusted().names.insert(share);
}

bool is_trusted_place(const std::string& path) {
    std::string whole = plain_path(narrow(long_path(path)));
    return whole.find(':') == 1 || Shares::trusted().contains(share_of(whole));
}

Handle::~Handle() {
    if (descriptor_ >= 0) ::CloseHandle(native(descriptor_));
}

Result<File> File::open(const std::string& path) {
    if (is_folder(path)) return fail("cannot read {}: it is a folder", path);
    File file(own(::CreateFileW(long_path(path).c_str(), GENERIC_READ, kShareAll, nullptr,
                                OPEN_EXISTING, kAnonymously, nullptr)),
              path);
    if (!file.handle_) return failed("open", path);
    if (is_on_disk(native(file.handle_))) file.position_ = 0;
    return file;
}

Result<File> File::open_untrusted(const std::string& path) {
    if (!is_trusted_place(path))
        return fail("{} is neither on a drive nor on a share that you have named", path);
    SONDE_ASSIGN(File file, open(path));
    if (auto status = file.status(); status && file.position_ && status->size <= kMaxUntrustedSize)
        return file;
    return fail("{} is not a regular file of at most {} GiB", path, kMaxUntrustedSize / kGiB);
}

Result<File> File::create(const std::string& path, Access access) {
    SONDE_ASSIGN(Handle handle, create_new(path, access, FILE_ATTRIBUTE_NORMAL));
    File file(std::move(handle), path);
    file.position_ = 0;
    return file;
}

Result<File> File::claim(const std::string& path) {
    Handle handle = own(::CreateFileW(long_path(path).c_str(), GENERIC_WRITE, 0, nullptr,
                                      OPEN_ALWAYS, FILE_ATTRIBUTE_NORMAL, nullptr));
    if (handle) return File(std::move(handle), path);
    if (::GetLastError() != ERROR_SHARING_VIOLATION) return failed("create", path);
    return Error{format("another process holds {}", path), EAGAIN};
}

Result<File> File::in_memory(const std::string& name) {
    // Windows writes such a file out only when it runs short of memory.
    SONDE_ASSIGN(std::string random, random_name(8));
    SONDE_ASSIGN(Handle handle,
                 create_new(join_path(temporary_folder(), "sonde-" + random), Access::kOwnerOnly,
                            FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE));
    File file(std::move(handle), name);
    file.position_ = 0;
    return file;
}

Result<File> File::temporary() { return in_memory("a temporary file in " + temporary_folder()); }

Result<File> File::standard_input() {
    return copy_of(::GetStdHandle(STD_INPUT_HANDLE), "read", "standard input");
}

Result<File> File::standard_output() {
    return copy_of(::GetStdHandle(STD_OUTPUT_HANDLE), "write", "standard output");
}

Result<File> File::standard_error() {
    return copy_of(::GetStdHandle(STD_ERROR_HANDLE), "write", "standard error");
}

Result<size_t> File::read(std::span<uint8_t> into) {
    SONDE_ASSIGN(size_t size, read_all(*this, position_, into));
    if (position_) *position_ += size;
    return size;
}

Result<> File::read_at(FileOffset offset, std::span<uint8_t> into) const {
    SONDE_ASSIGN(size_t size, read_all(*this, raw(offset), into));
    if (size < into.size()) return fail("{} ends too early", path_);
    return {};
}

Result<> File::write(Bytes bytes) {
    if (DWORD mode = 0; !position_ && ::GetConsoleMode(native(handle_), &mode) != 0)
        return write_to_console(native(handle_), bytes) ? Result<>() : failed("write", path_);
    for (DWORD moved = 0; !bytes.empty(); bytes = bytes.subspan(moved)) {
        OVERLAPPED end = at(kEnd);
        if (::WriteFile(native(handle_), bytes.data(),
                        static_cast<DWORD>(std::min(bytes.size(), kMostAtOnce)), &moved,
                        position_ ? &end : nullptr) == 0)
            return failed("write", path_);
    }
    return {};
}

Result<> File::truncate(uint64_t size) {
    FILE_END_OF_FILE_INFO end{{.QuadPart = static_cast<LONGLONG>(size)}};
    if (::SetFileInformationByHandle(native(handle_), FileEndOfFileInfo, &end, sizeof end) == 0)
        return failed("write", path_);
    return {};
}

Result<> File::sync() {
    if (::FlushFileBuffers(native(handle_)) == 0) return failed("write", path_);
    return {};
}

void File::lock() {
    OVERLAPPED place = at(kLockedByte);
    ::LockFileEx(native(handle_), LOCKFILE_EXCLUSIVE_LOCK, 0, 1, 0, &place);
}

std::optional<uint32_t> File::lock_holder() const {
    OVERLAPPED place = at(kLockedByte);
    if (::LockFileEx(native(handle_), LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, &place) == 0) return 0;
    ::UnlockFileEx(native(handle_), 0, 1, 0, &place);
    return std::nullopt;
}

Result<FileStatus> File::status() const {
    BY_HANDLE_FILE_INFORMATION facts{};
    if (!is_on_disk(native(handle_)) || ::GetFileInformationByHandle(native(handle_), &facts) == 0)
        return handle_ && !position_ ? Result(FileStatus{}) : failed("examine", path_);
    FILE_BASIC_INFO times{};
    FILE_STANDARD_INFO state{};
    ::GetFileInformationByHandleEx(native(handle_), FileBasicInfo, &times, sizeof times);
    ::GetFileInformationByHandleEx(native(handle_), FileStandardInfo, &state, sizeof state);
    return FileStatus{.device = facts.dwVolumeSerialNumber,
                      .inode = uint64_t{facts.nFileIndexHigh} << 32 | facts.nFileIndexLow,
                      .size = uint64_t{facts.nFileSizeHigh} << 32 | facts.nFileSizeLow,
                      .modified = since_1970(facts.ftLastWriteTime),
                      .changed = since_1970(std::bit_cast<FILETIME>(times.ChangeTime.QuadPart)),
                      .deleted = state.DeletePending != 0 || facts.nNumberOfLinks == 0};
}

std::optional<uint64_t> file_size(const std::string& path) {
    WIN32_FILE_ATTRIBUTE_DATA facts{};
    if (::GetFileAttributesExW(long_path(path).c_str(), GetFileExInfoStandard, &facts) == 0)
        return std::nullopt;
    return uint64_t{facts.nFileSizeHigh} << 32 | facts.nFileSizeLow;
}

Result<> rename_file(const std::string& from, const std::string& to) {
    // A scanner or an indexer may have either open for a moment.
    constexpr int kTries = 20;
    constexpr DWORD kPauseMilliseconds = 50;
    for (int tries = 1; ::MoveFileExW(long_path(from).c_str(), long_path(to).c_str(),
                                      MOVEFILE_REPLACE_EXISTING) == 0;
         tries++) {
        if (Error failure = failed("write", to); failure.code != EACCES || tries == kTries)
            return failure;
        ::Sleep(kPauseMilliseconds);
    }
    return {};
}

void remove_file(const std::string& path) { ::DeleteFileW(long_path(path).c_str()); }

}  // namespace sonde
