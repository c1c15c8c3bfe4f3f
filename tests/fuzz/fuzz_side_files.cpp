// What a profiled program can write for us: perf maps, marker files, jitdumps and its own name.
#include <cstdlib>

#include "base/byte_writer.hpp"
#include "os/process/tasks.hpp"
#include "tracking/side_files/parsers.hpp"

using namespace sonde;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    std::string_view text = as_text({data, size});
    auto take = [](const auto& event) {
        if (event.name.size() > side_files::kMaxName) std::abort();
    };
    os::parse_task_status(text);
    if (side_files::parse_perf_map(text, take) > size) std::abort();
    if (side_files::parse_markers(text, take) > size) std::abort();

    std::ignore = side_files::Jitdump().parse({data, size}, take);
    Buffer header;
    for (uint32_t word : {0x4a695444U, 1U, 40U, 62U, 0xdeadbeefU, 0U, 0U, 0U, 0U, 0U})
        append_fixed(header, word);
    side_files::Jitdump jitdump;
    std::ignore = jitdump.parse(header, take);
    if (auto used = jitdump.parse({data, size}, take); used && *used > size) std::abort();
    return 0;
}
