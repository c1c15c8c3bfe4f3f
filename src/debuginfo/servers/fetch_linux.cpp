#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "base/byte_reader.hpp"
#include "base/byte_writer.hpp"
#include "debuginfo/isolation/sandbox.hpp"
#include "debuginfo/servers/fetch.hpp"
#include "os/capabilities.hpp"

namespace sonde::debuginfo {
namespace {

/// What the child tells its parent. Its `size` bytes follow.
struct FetchNews {
    enum class Kind : uint64_t { kBody, kDone, kMissing, kFailure };

    Kind kind = Kind::kBody;
    uint64_t size = 0;
    /// Of the download, as `http::Download::progress` has them.
    uint64_t done = 0;
    uint64_t total = 0;
};

class NewsWriter final : public Output {
public:
    explicit NewsWriter(File& pipe) : pipe_(pipe) {}

    Result<> write(Bytes bytes) override { return tell(FetchNews::Kind::kBody, bytes); }
    Result<> tell(FetchNews::Kind kind, Bytes bytes) {
        Buffer message;
        append_fixed(message, FetchNews{kind, bytes.size(), done, total});
        append(message, bytes);
        return pipe_.write(message);
    }

    uint64_t done = 0;
    uint64_t total = 0;

private:
    File& pipe_;
};

[[noreturn]] void fetch_as_child(http::Download request, File& pipe) noexcept {
    using enum FetchNews::Kind;
    NewsWriter news(pipe);
    request.progress = [&](uint64_t done, uint64_t total) {
        news.done = done;
        news.total = total;
        std::ignore = news.write({});
    };
    // libcurl may lie in a folder that is closed to others.
    std::ignore = http::Poster::create();
    forbid_writing_files();
    Result<bool> is_there = give_up_privileges({pipe.descriptor()})
                                ? http::get(request, news)
                                : fail("the download could not give up its privileges");
    std::ignore = is_there ? news.tell(*is_there ? kDone : kMissing, {})
                           : news.tell(kFailure, as_bytes(is_there.error().message));
    ::_exit(0);
}

/// The child may have been taken over, so the limits are checked here too.
Result<bool> receive_download(File& pipe, const http::Download& request, Output& body) {
    using enum FetchNews::Kind;
    for (uint64_t received = 0;;) {
        SONDE_ASSIGN(Buffer header, read_up_to(pipe, sizeof(FetchNews)));
        SONDE_TRY(http::check_for_interrupt());
        ByteReader reader(header);
        auto news = reader.read<FetchNews>();
        if (!reader.ok() || news.size > kMiB) return fail("its download crashed");
        SONDE_ASSIGN(Buffer bytes, read_up_to(pipe, news.size));
        if (news.kind == kFailure) return Error{printable(as_text(bytes))};
        if (news.kind != kBody) return news.kind == kDone;
        received += bytes.size();
        if (received > request.max_size) return fail("its download is too large");
        SONDE_TRY(body.write(bytes));
        request.progress(news.done, news.total);
    }
}

}  // namespace

Result<bool> fetch(const http::Download& request, Output& body) {
    // No server takes part in copying a file, and only root may be able to read it.
    if (!has_privileges() || request.url.starts_with("file://")) return http::get(request, body);
    SONDE_ASSIGN(auto pipe, make_pipe());
    pid_t child = ::fork();
    if (child < 0) return system_error("cannot start a process", errno);
    if (child == 0) fetch_as_child(request, pipe.second);
    pipe.second = {};
    Result<bool> is_there = receive_download(pipe.first, request, body);
    ::kill(child, SIGKILL);
    ::waitpid(child, nullptr, 0);
    return is_there;
}

}  // namespace sonde::debuginfo
