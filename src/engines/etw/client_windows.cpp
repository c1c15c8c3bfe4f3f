#include "engines/etw/api.hpp"
#include "engines/etw/client.hpp"
#include "os/environment.hpp"
#include "os/random.hpp"

namespace sonde::engines::etw {
namespace {

using namespace windows;

constexpr Nanoseconds kPatience = 60 * kSecond;

/// Always a process of its own, so that it outlives a recorder that is killed.
Result<Handle> start_helper(const std::string& secret, Feedback& feedback) {
    std::string program = own_program();
    std::array<std::string, 3> words{program, std::string(kHelperWord), secret};
    if (api().is_elevated()) {
        SONDE_ASSIGN(Child child, start_apart(program, command_line(words)));
        return std::move(child.process);
    }
    feedback.note("asking for elevation, to trace the kernel. --engine suspend needs none");
    std::wstring file = wide(program);
    std::wstring parameters = wide(command_line(std::span(words).subspan(1)));
    SHELLEXECUTEINFOW request{
        .cbSize = sizeof request,
        .fMask = SEE_MASK_NOCLOSEPROCESS | SEE_MASK_NOASYNC | SEE_MASK_FLAG_NO_UI,
        .hwnd = ::GetConsoleWindow(),
        .lpVerb = L"runas",
        .lpFile = file.c_str(),
        .lpParameters = parameters.c_str(),
        .nShow = SW_HIDE};
    if (api().execute(&request) != 0 && request.hProcess != nullptr) return own(request.hProcess);
    return ::GetLastError() == ERROR_CANCELLED ? fail("elevation was refused")
                                               : failed("start", "the elevated helper");
}

}  // namespace

template <class Begin>
Result<size_t> Client::complete(Begin begin) {
    OVERLAPPED call{};
    call.hEvent = native(done_);
    if (begin(&call) == 0) {
        if (::GetLastError() == ERROR_PIPE_CONNECTED) return size_t{0};
        if (::GetLastError() != ERROR_IO_PENDING) return fail("the elevated helper has gone");
        std::array handles{native(done_), native(helper_)};
        DWORD woken = ::WaitForMultipleObjects(2, handles.data(), FALSE, milliseconds(kPatience));
        if (woken != WAIT_OBJECT_0) ::CancelIo(native(pipe_));
    }
    DWORD moved = 0;
    if (::GetOverlappedResult(native(pipe_), &call, &moved, TRUE) != 0) return size_t{moved};
    bool is_silent = ::GetLastError() == ERROR_OPERATION_ABORTED && !has_ended(native(helper_));
    // A late answer would pass for the next one.
    pipe_ = {};
    return fail("the elevated helper {}", is_silent ? "does not answer" : "has gone");
}

Result<std::unique_ptr<Client>> Client::connect(Feedback& feedback) {
    SONDE_ASSIGN(std::string secret, random_name(kSecretBytes));
    SONDE_ASSIGN(Permission permission, Permission::create(Permission::For::kLogon));
    auto client = std::make_unique<Client>();
    client->done_ = own(::CreateEventW(nullptr, TRUE, FALSE, nullptr));
    client->pipe_ = own(::CreateNamedPipeW(
        wide(format("{}{}", kPipePrefix, secret)).c_str(),
        PIPE_ACCESS_DUPLEX | FILE_FLAG_FIRST_PIPE_INSTANCE | FILE_FLAG_OVERLAPPED,
        PIPE_TYPE_BYTE | PIPE_REJECT_REMOTE_CLIENTS, 1, kMaxReply, kMaxReply, 0,
        permission.attributes()));
    if (!client->pipe_) return failed("create", "a pipe");
    SONDE_ASSIGN(client->helper_, start_helper(secret, feedback));
    HANDLE pipe = native(client->pipe_);
    SONDE_TRY(client->complete([&](OVERLAPPED* call) { return ::ConnectNamedPipe(pipe, call); }));
    if (ULONG pid = 0; ::GetNamedPipeClientProcessId(pipe, &pid) == 0 ||
                       pid != ::GetProcessId(native(client->helper_)))
        return fail("another process has taken the helper's pipe");
    return client;
}

Client::~Client() {
    constexpr Nanoseconds kTimeToCleanUp = 5 * kSecond;
    pipe_ = {};
    if (helper_) ::WaitForSingleObject(native(helper_), milliseconds(kTimeToCleanUp));
}

Result<> Client::receive(std::span<uint8_t> into) {
    while (!into.empty()) {
        SONDE_ASSIGN(size_t moved, complete([&](OVERLAPPED* call) {
                         return ::ReadFile(native(pipe_), into.data(),
                                           static_cast<DWORD>(into.size()), nullptr, call);
                     }));
        into = into.subspan(moved);
    }
    return {};
}

Result<Buffer> Client::ask(const Request& request) {
    SONDE_TRY(complete([&](OVERLAPPED* call) {
        return ::WriteFile(native(pipe_), &request, sizeof request, nullptr, call);
    }));
    Reply reply;
    SONDE_TRY(receive({reinterpret_cast<uint8_t*>(&reply), sizeof reply}));
    if (reply.size > kMaxReply) return fail("the elevated helper's answer is invalid");
    Buffer payload(reply.size);
    SONDE_TRY(receive(payload));
    if (reply.has_failed != 0) return Error{std::string(as_text(payload))};
    return payload;
}

}  // namespace sonde::engines::etw
