#include <cstdlib>

#include "decoders/etl/xpress.hpp"
#include "formats/text/text.hpp"
#include "import/etl/etl.hpp"

using namespace sonde;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    Bytes bytes(data, size);
    if (!etl::recognizes(as_text(bytes))) return -1;
    Buffer expanded(size);
    etl::expand_xpress(bytes.last(size / 8), expanded);
    MemoryInput input(bytes);
    MemoryInput again(bytes);
    auto raw_profile = etl::read(input, {.views = static_cast<uint32_t>(size % 16),
                                         .marks_switches = true,
                                         .user_log = size % 3 == 0 ? &again : nullptr});
    if (!raw_profile && raw_profile.error().message.find("never declared") != std::string::npos)
        std::abort();
    if (raw_profile) formats::summarize(apply_symbols(*std::move(raw_profile)), 0);
    return 0;
}
