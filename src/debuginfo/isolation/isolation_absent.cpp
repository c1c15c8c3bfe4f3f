#include "debuginfo/isolation/dwo_requests.hpp"
#include "debuginfo/isolation/isolation.hpp"
#include "debuginfo/servers/fetch.hpp"

namespace sonde::debuginfo {

// The work is done here and now.
Result<IsolatedJob> IsolatedJob::start(std::span<const File* const> /*files*/,
                                       const std::function<Buffer()>& work) {
    SONDE_ASSIGN(File result, File::in_memory("the names"));
    try {
        SONDE_TRY(result.write(work()));
    } catch (const std::bad_alloc&) {
        return fail("reading it took too much memory");
    }
    return IsolatedJob(0, std::move(result));
}

IsolatedJob::~IsolatedJob() = default;

Result<Buffer> IsolatedJob::finish(const std::function<void()>& /*waiting*/,
                                   Nanoseconds /*time_limit*/) {
    return read_up_to(result_, kMemoryLimit);
}

void isolate_parsing_if_privileged() {}

std::optional<File> request_dwo_file(const std::string& path) {
    Result<File> file = File::open_untrusted(path);
    return file ? std::optional(*std::move(file)) : std::nullopt;
}

Result<bool> fetch(const http::Download& request, Output& body) { return http::get(request, body); }

}  // namespace sonde::debuginfo
