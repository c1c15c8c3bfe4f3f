#pragma once

#include <array>

#include "base/byte_writer.hpp"
#include "base/utf16.hpp"

namespace sonde::test {

/// Writes ETW logs of kinds that no public one is. Times are in milliseconds.
class EtlWriter {
public:
    /// An event's payload, field by field.
    struct Fields {
        size_t pointer_size;
        Buffer bytes;

        template <class T>
        Fields& put(T value) {
            append_fixed(bytes, value);
            return *this;
        }
        Fields& put8(uint64_t value) { return put(static_cast<uint8_t>(value)); }
        Fields& put16(uint64_t value) { return put(static_cast<uint16_t>(value)); }
        Fields& words(std::initializer_list<uint32_t> values) {
            for (uint32_t value : values) put(value);
            return *this;
        }
        Fields& pointers(const std::vector<uint64_t>& values) {
            for (uint64_t value : values)
                pointer_size == 8 ? put(value) : put(static_cast<uint32_t>(value));
            return *this;
        }
        Fields& zeros(size_t count) {
            bytes.resize(bytes.size() + count);
            return *this;
        }
        Fields& text(std::string_view value) {
            append(bytes, as_bytes(value));
            return zeros(1);
        }
        Fields& wide(std::string_view value) {
            for (char16_t unit : to_utf16(value)) put(unit);
            return zeros(2);
        }
    };

    /// Its clock ticks `per_second` times, and reads a second at the time 0, which is `start` after
    /// 2020.
    explicit EtlWriter(size_t pointer_size = 8, uint32_t lost = 0, uint64_t per_second = 10'000'000,
                       uint64_t start = 0)
        : pointer_size_(pointer_size), per_second_(per_second) {
        constexpr uint64_t kNewYear2020 = 132'223'104'000'000'000;
        Fields header = fields().words(
            {65536, 10, 19045, 2, 1, 1, 0, 0, 0, 0, 1, uint32_t(pointer_size), lost, 3000});
        header.pointers({0, 0})
            .zeros(176)
            .put(uint64_t{7})
            .put(per_second)
            .put(kNewYear2020 + start * 10'000)
            .words({1, 0});
        Fields event = fields().put16(2).put8(pointer_size == 8 ? 2 : 1).put8(0xc0);
        add(0, event.put16(32 + header.bytes.size()).zeros(10).put(ticks(0)).zeros(8), header);
    }

    Fields fields() const { return {pointer_size_}; }
    uint64_t kernel(uint64_t offset) const {
        return (pointer_size_ == 8 ? 0xfffff80000000000 : 0x80000000) + offset;
    }

    /// `kind` is the group and the opcode.
    void event(uint64_t time, unsigned kind, const Fields& payload, uint16_t cpu = 0) {
        Fields header = fields().put16(4).put8(pointer_size_ == 8 ? 0x11 : 0x10).put8(0xc0);
        add(cpu,
            header.put16(16 + payload.bytes.size()).put8(kind).put8(kind >> 8).put(ticks(time)),
            payload);
    }
    /// `step` is 1 to start, 2 to end, and 3 or 4 for the lists at the log's start and end.
    void process(uint64_t time, uint8_t step, uint32_t pid, std::string_view name,
                 uint32_t parent = 0) {
        Fields payload = fields()
                             .pointers({0})
                             .words({pid, parent, 0, 0})
                             .pointers({0})
                             .words({0})
                             .pointers({1, 0});
        event(time, 0x300 + step, payload.words({0x101, 0, 18}).text(name).wide(""));
    }
    void thread(uint64_t time, uint8_t step, uint32_t pid, uint32_t tid,
                std::string_view name = "") {
        event(time, 0x500 + step,
              fields().words({pid, tid}).zeros(7 * pointer_size_ + 8).wide(name));
    }
    void image(uint64_t time, uint8_t step, uint32_t pid, uint64_t base, std::string_view path,
               uint64_t size = 0x10000, uint32_t link_time = 0x5e0be100) {
        event(time, step == 1 ? 0x30a : 0x1400 + step,
              fields()
                  .pointers({base, size})
                  .words({pid, 0, link_time, 0})
                  .pointers({0})
                  .zeros(16)
                  .wide(path));
    }
    void sample(uint64_t time, uint32_t tid, uint64_t ip, uint32_t flags = 0, uint16_t cpu = 0) {
        event(time, 0xf2e, fields().pointers({ip}).words({tid, 1 | flags << 16}), cpu);
    }
    void change_cpu(uint64_t time, uint32_t from, uint32_t to, bool is_preempted = false) {
        event(time, 0x524, fields().words({to, from, 0, (is_preempted ? 1U : 5U) << 16, 0, 0}));
    }
    void stack(uint64_t time, uint32_t pid, uint32_t tid, const std::vector<uint64_t>& frames,
               unsigned kind = 0x1820) {
        event(time, kind, fields().put(ticks(time)).words({pid, tid}).pointers(frames));
    }
    /// A TraceLogging event with one number and one text.
    void mark(uint64_t time, uint32_t pid, uint32_t tid, std::string_view name, uint8_t opcode) {
        Fields rest = fields();
        auto extend = [&](uint16_t type, uint16_t link, const Fields& data) {
            size_t size = (data.bytes.size() + 7) / 8 * 8;
            append(rest.put16(8 + size).put(type).put(link).put16(data.bytes.size()).bytes,
                   data.bytes);
            rest.zeros(size - data.bytes.size());
        };
        extend(12, 1, fields().zeros(2).text("Shop"));
        extend(11, 0, fields().zeros(3).text(name).text("count").put8(7).text("who").put8(1));
        rest.put(int32_t{-3}).wide("Zoë 😀");
        Fields header =
            fields().put16(80 + rest.bytes.size()).put8(0x13).put8(0xc0).words({1, tid, pid});
        add(1, header.put(ticks(time)).zeros(16 + 5).put(opcode).zeros(10 + 24), rest);
    }

    /// A buffer for each CPU.
    Buffer done() const {
        Buffer file = buffer_of(0);
        append(file, buffer_of(1));
        return file;
    }
    /// The first CPU's events since the last call.
    Buffer take_buffer() {
        Buffer buffer = buffer_of(0);
        events_[0].clear();
        return buffer;
    }

private:
    Buffer buffer_of(size_t cpu) const {
        auto size = static_cast<uint32_t>(72 + events_[cpu].size());
        Buffer buffer =
            fields().words({size + 16}).zeros(36).put16(cpu).zeros(6).words({size}).zeros(20).bytes;
        append(buffer, events_[cpu]);
        append(buffer, Buffer(16, 0xff));
        return buffer;
    }
    uint64_t ticks(uint64_t time) const { return per_second_ + time * per_second_ / 1000; }
    void add(uint16_t cpu, const Fields& header, const Fields& payload) {
        append(events_[cpu], header.bytes);
        append(events_[cpu], payload.bytes);
        events_[cpu].resize((events_[cpu].size() + 7) / 8 * 8);
    }

    size_t pointer_size_;
    uint64_t per_second_;
    std::array<Buffer, 2> events_;
};

}  // namespace sonde::test
