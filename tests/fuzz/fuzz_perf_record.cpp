#include <cstdlib>

#include "base/byte_reader.hpp"
#include "decoders/perf/registers.hpp"
#include "sonde/perf/ring.hpp"

using namespace sonde;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    ByteReader reader({data, size});
    perf::Layout layout{reader.read<uint32_t>(),         reader.read<uint8_t>(),
                        reader.read<uint32_t>(),         reader.read<uint32_t>(),
                        reader.read<uint8_t>() % 2 == 0, reader.read<uint8_t>()};
    perf_event_mmap_page control{};
    control.data_tail = reader.read<uint16_t>();
    Buffer memory(512);
    for (control.data_head = control.data_tail; !reader.done(); control.data_head++) {
        memory[control.data_head % memory.size()] = reader.read<uint8_t>();
    }
    perf::Ring ring(&control, memory);
    ring.refresh();
    while (auto record = ring.peek()) {
        perf::time_of(*record, layout);
        perf::origin_of(*record, layout);
        perf::Decoded decoded = perf::decode(*record, layout);
        if (const auto* sample = std::get_if<perf::Sample>(&decoded)) {
            decoders::read_registers(unwind::Amd64{}, sample->user_registers);
            decoders::read_registers(unwind::Arm64{}, sample->user_registers);
        }
        const auto* mapping = std::get_if<perf::Mapping>(&decoded);
        if (mapping != nullptr && mapping->path.text().size() > record->header.size) std::abort();
        ring.consume(*record);
    }
    return 0;
}
