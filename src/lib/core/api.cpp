// The calls of sonde.h that speak to the worker.
#include <algorithm>
#include <cstring>

#include "lib/core/control.hpp"
#include "lib/core/host/host.hpp"
#include "os/files/paths.hpp"

namespace sonde::lib {
namespace {

/// Runs an API call so that no exception, thread cancellation or change of errno reaches the host.
template <class Body>
sonde_status guarded(Body body) noexcept {
    host::Uninterrupted uninterrupted;
    heap::Ignoring own;
    sonde_status status = SONDE_OK;
    try {
        if (Result<> result = body(); !result) status = report(result.error());
    } catch (const std::exception&) {
        status = report(SONDE_ERROR_MEMORY, "no memory");
    }
    return status;
}

Error bad_argument(std::string message) { return {std::move(message), SONDE_ERROR_ARGUMENT}; }

Result<sonde_options> read_options(const sonde_options* given) {
    constexpr size_t kFirstSize = 56;
    constexpr size_t kLargestSize = 4096;
    sonde_options options = sonde_default_options();
    if (given == nullptr) return options;
    if (given->size < kFirstSize || given->size > kLargestSize)
        return bad_argument("the options' size is wrong. Begin with sonde_default_options()");
    Bytes bytes(reinterpret_cast<const uint8_t*>(given), given->size);
    size_t known = std::min(bytes.size(), sizeof options);
    std::memcpy(&options, given, known);
    if (std::ranges::any_of(bytes.subspan(known), [](uint8_t byte) { return byte != 0; }))
        return bad_argument("an option is set that only a later libsonde knows");
    return options;
}

Result<Buffer> make_profile(const session::Encoding& encoding, uint32_t flags) {
    if ((flags & ~uint32_t{SONDE_WRITE_RESET}) != 0)
        return bad_argument(
            format("the flags {:#x} include one that this libsonde does not know", flags));
    auto dump = std::make_shared<Dump>();
    dump->encoding = encoding;
    SONDE_TRY(with_session([&](Session& session) { return session.begin_dump(dump, flags != 0); }));
    while (dump->done.value() == 0) dump->done.wait(0, in_process::kForever);
    SONDE_TRY(dump->status);
    return std::move(dump->output.bytes);
}

}  // namespace
}  // namespace sonde::lib

using namespace sonde;
using namespace sonde::lib;

sonde_status sonde_start(const sonde_options* options) {
    return guarded([&]() -> Result<> {
        SONDE_ASSIGN(sonde_options known, read_options(options));
        SONDE_ASSIGN(Settings settings, Settings::of(known));
        return start(std::move(settings));
    });
}

sonde_status sonde_stop() { return guarded(stop); }

sonde_status sonde_pause() {
    return guarded([] { return set_paused(true); });
}

sonde_status sonde_resume() {
    return guarded([] { return set_paused(false); });
}

sonde_status sonde_set_rate(double rate) {
    return guarded([&] { return set_rate(rate); });
}

sonde_status sonde_write_file(const char* path, uint32_t flags) {
    return guarded([&]() -> Result<> {
        if (path == nullptr) return bad_argument("the path is NULL");
        SONDE_ASSIGN(session::Encoding encoding, encoding_of(path));
        // The file is opened first, so that a bad path is refused before a reset discards samples.
        Result<Buffer> bytes = Buffer();
        Result<> written;
        host::without_write_signals([&] {
            written = replace_file(path, Durability::kSynced, [&](Output& file) -> Result<> {
                bytes = make_profile(encoding, flags);
                return bytes ? file.write(*bytes) : bytes.error();
            });
        });
        return bytes ? with_status(SONDE_ERROR_OUTPUT, std::move(written)) : bytes.error();
    });
}

sonde_status sonde_write_callback(const char* ending, uint32_t flags, sonde_write_fn write,
                                  void* context) {
    Buffer bytes;
    sonde_status status = guarded([&]() -> Result<> {
        if (ending == nullptr || write == nullptr)
            return bad_argument("the format or the callback is NULL");
        SONDE_ASSIGN(session::Encoding encoding,
                     encoding_of(*ending == '.' ? ending : std::string(".") + ending));
        SONDE_ASSIGN(bytes, make_profile(encoding, flags));
        return {};
    });
    if (status != SONDE_OK) return status;
    return write(context, bytes.data(), bytes.size()) == 0
               ? SONDE_OK
               : report(SONDE_ERROR_OUTPUT, "the callback failed");
}

sonde_status sonde_keep_journal(const char* pattern) {
    return guarded([&]() -> Result<> {
        std::string absolute = pattern != nullptr ? pattern : "";
        if (pattern != nullptr && !is_absolute(absolute)) {
            SONDE_ASSIGN(std::string folder, with_status(SONDE_ERROR_OUTPUT, working_folder()));
            absolute = join_path(session::literal_pattern(folder), absolute);
        }
        SONDE_TRY(with_status(SONDE_ERROR_ARGUMENT, session::expand_pattern(absolute, 1)));
        return with_session([&](Session& session) { return session.keep_journal(absolute); });
    });
}

sonde_status sonde_get_stats(sonde_stats* stats, size_t size) {
    return guarded([&]() -> Result<> {
        if (stats == nullptr) return bad_argument("the statistics are NULL");
        std::memset(stats, 0, size);
        return with_session([&](Session& session) {
            sonde_stats known = session.stats();
            std::memcpy(stats, &known, std::min(size, sizeof known));
            return Result<>();
        });
    });
}

const char* sonde_version() { return SONDE_VERSION; }
