#include "base/byte_writer.hpp"
#include "engines/etw/helper.hpp"
#include "engines/etw/kernel_trace.hpp"

namespace sonde::engines::etw {
namespace {

Result<Buffer> answer(const Request& request, KernelTrace& trace) {
    switch (request.kind) {
        case Request::Kind::kRead: return trace.read(request.offset, false);
        case Request::Kind::kReadEnded: return trace.read(request.offset, true);
        case Request::Kind::kTurn: SONDE_TRY(trace.turn()); return Buffer();
        case Request::Kind::kStart: SONDE_TRY(trace.start(request)); return Buffer();
        case Request::Kind::kStop: SONDE_TRY(trace.stop()); return Buffer();
    }
    return fail("the request is invalid");
}

}  // namespace

int run_helper(std::string_view secret) {
    if (from_hex(secret).size() != kSecretBytes) return 2;
    std::string name = format("{}{}", kPipePrefix, secret);
    File pipe(
        windows::own(::CreateFileW(windows::wide(name).c_str(), GENERIC_READ | GENERIC_WRITE, 0,
                                   nullptr, OPEN_EXISTING, windows::kAnonymously, nullptr)),
        name);
    if (pipe.descriptor() < 0) return 1;
    KernelTrace trace;
    while (true) {
        Request request;
        auto size = pipe.read({reinterpret_cast<uint8_t*>(&request), sizeof request});
        if (!size || *size != sizeof request) return 0;
        Result<Buffer> result = answer(request, trace);
        Bytes payload = result ? Bytes(*result) : as_bytes(result.error().message);
        Buffer reply;
        append_fixed(reply, Reply{result ? 0U : 1U, static_cast<uint32_t>(payload.size())});
        append(reply, payload);
        if (!pipe.write(reply) || (!result && request.kind == Request::Kind::kStart)) return 1;
    }
}

}  // namespace sonde::engines::etw
