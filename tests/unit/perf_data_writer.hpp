#pragma once

#include <zstd.h>

#include "base/byte_writer.hpp"
#include "sonde/perf/builder.hpp"
#include "sonde/perf/fake_record.hpp"

namespace sonde::test {

/// Writes what a real perf cannot be made to write here. Event N has the id N + 1.
class PerfDataWriter {
public:
    static constexpr uint32_t kPid = 5'000'000;

    void add_event(perf::Builder event) {
        event.sample(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                     PERF_SAMPLE_PERIOD);
        event.attributes().sample_id_all = true;
        event.attributes().size = sizeof(perf_event_attr);
        events_.push_back(event.attributes());
    }
    void sample(size_t event, uint64_t time, perf::FakeSample fields) {
        fields.origin = {kPid, kPid, time, event + 1};
        append(records, fields.encode(perf::Layout::of(events_[event])));
    }
    void add(uint64_t time, perf::RecordBytes record) {
        append(records, record.trailer({kPid, kPid, time, 1}, perf::Layout::of(events_[0])).done());
    }
    void exec(uint64_t time, std::string_view name) {
        add(time, perf::RecordBytes(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC)
                      .halves(kPid, kPid)
                      .text(name));
    }
    /// At 0x1000.
    void map(uint64_t time, std::string_view path) {
        add(time, perf::RecordBytes(PERF_RECORD_MMAP, PERF_RECORD_MISC_USER)
                      .halves(kPid, kPid)
                      .word(0x1000)
                      .word(0x1000)
                      .word(0)
                      .text(path));
    }
    void change_cpu(uint64_t time, bool out) {
        add(time, perf::RecordBytes(PERF_RECORD_SWITCH, out ? PERF_RECORD_MISC_SWITCH_OUT : 0));
    }
    void finish_round() { append(records, perf::RecordBytes(68).done()); }
    /// Packs all records so far as newer versions do, in pieces that split them.
    void compress() {
        Buffer packed(ZSTD_compressBound(records.size()));
        packed.resize(
            ZSTD_compress(packed.data(), packed.size(), records.data(), records.size(), 1));
        records.clear();
        for (size_t at = 0; at < packed.size(); at += 101) {
            Bytes piece = Bytes(packed).subspan(at, std::min<size_t>(101, packed.size() - at));
            append(records, perf::RecordBytes(83).word(piece.size()).bytes(piece).done());
        }
    }

    Buffer as_pipe() const {
        Buffer bytes = start(16);
        for (size_t i = 0; i < events_.size(); i++)
            append(bytes,
                   perf::RecordBytes(64)
                       .bytes({reinterpret_cast<const uint8_t*>(&events_[i]), sizeof events_[i]})
                       .word(i + 1)
                       .done());
        append(bytes, records);
        return bytes;
    }
    /// With one feature, the machine's kind.
    Buffer as_file(std::string_view machine = "x86_64") const {
        constexpr uint64_t kHeader = 104;
        constexpr uint64_t kEntry = sizeof(perf_event_attr) + 16;
        uint64_t ids = kHeader + events_.size() * kEntry;
        uint64_t data = ids + events_.size() * 8;
        Buffer bytes = start(kHeader);
        append_fixed(bytes, std::array<uint64_t, 11>{kEntry, kHeader, ids - kHeader, data,
                                                     records.size(), 0, 0, 1 << 6});
        for (size_t i = 0; i < events_.size(); i++) {
            append_fixed(bytes, events_[i]);
            append_fixed(bytes, std::array<uint64_t, 2>{ids + 8 * i, 8});
        }
        for (uint64_t i = 0; i < events_.size(); i++) append_fixed(bytes, i + 1);
        append(bytes, records);
        append_fixed(bytes, std::array<uint64_t, 2>{bytes.size() + 16, 4 + machine.size()});
        append_fixed(bytes, static_cast<uint32_t>(machine.size()));
        append(bytes, as_bytes(machine));
        return bytes;
    }

    Buffer records;

private:
    static Buffer start(uint64_t size) {
        Buffer bytes;
        append(bytes, as_bytes("PERFILE2"));
        append_fixed(bytes, size);
        return bytes;
    }
    std::vector<perf_event_attr> events_;
};

}  // namespace sonde::test
