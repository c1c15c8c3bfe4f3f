#pragma once

#include <algorithm>
#include <cerrno>
#include <deque>
#include <map>

#include "base/byte_writer.hpp"
#include "sonde/perf/kernel.hpp"

namespace sonde::test {

/// A record's bytes, built field by field from perf_event_open(2).
class RecordBytes {
public:
    explicit RecordBytes(uint32_t type, uint16_t misc = 0) {
        append_fixed(bytes_, perf_event_header{type, misc, 0});
    }
    RecordBytes& word(uint64_t value) {
        append_fixed(bytes_, value);
        return *this;
    }
    RecordBytes& halves(uint32_t first, uint32_t second) {
        return word(uint64_t{second} << 32 | first);
    }
    RecordBytes& text(std::string_view value) {
        append(bytes_, as_bytes(value));
        bytes_.resize((bytes_.size() + 8) & ~size_t{7});
        return *this;
    }
    Buffer done() {
        bytes_[6] = static_cast<uint8_t>(bytes_.size());
        bytes_[7] = static_cast<uint8_t>(bytes_.size() >> 8);
        return bytes_;
    }

private:
    Buffer bytes_;
};

/// Plays the kernel's side of perf_event: permissions, missing features, locked memory and rings.
class FakeKernel final : public perf::Kernel {
public:
    static constexpr size_t kPage = 4096;

    struct Event {
        perf_event_attr attributes{};
        int cpu = 0;
        bool open = true;
        std::vector<uint64_t> memory;
        uint64_t count = 0;
        uint64_t time_running = 0;
        uint64_t lost = 0;
        uint64_t unreported = 0;

        perf_event_mmap_page& control() {
            return *reinterpret_cast<perf_event_mmap_page*>(memory.data());
        }
        size_t ring_size() const { return memory.size() * 8 - kPage; }

        /// As the kernel does: drops what does not fit, and reports that with the next that does.
        bool write(const Buffer& record) {
            Buffer bytes;
            if (unreported != 0)
                bytes = RecordBytes(PERF_RECORD_LOST)
                            .word(0)
                            .word(unreported)
                            .word(0)
                            .word(UINT32_MAX)
                            .done();
            append(bytes, record);
            if (control().data_head - control().data_tail + bytes.size() >= ring_size()) {
                lost++;
                unreported++;
                return false;
            }
            auto* ring = reinterpret_cast<uint8_t*>(memory.data()) + kPage;
            for (uint8_t byte : bytes) ring[control().data_head++ % ring_size()] = byte;
            unreported = 0;
            return true;
        }
    };

    std::map<std::string, std::string> settings{{"online", "0-1"}, {"perf_event_paranoid", "2"}};
    bool is_root = false;
    /// What a seccomp filter answers, or 0.
    int filtered = 0;
    /// The CPUs below this have a cycle counter, which runs at `cycles_per_microsecond`.
    int cpus_with_counters = 0;
    uint64_t cycles_per_microsecond = 2000;
    bool is_old = false;
    size_t lockable = SIZE_MAX;
    std::deque<Event> events;

    Event& find(int cpu, bool changes) {
        return *std::ranges::find_if(events, [&](const Event& event) {
            return event.open && event.cpu == cpu && event.attributes.mmap2 == changes;
        });
    }

    int open(const perf_event_attr& attributes, int /*pid*/, int cpu, int /*group*/,
             unsigned long flags) override {
        if (filtered != 0) return -filtered;
        if (flags != PERF_FLAG_FD_CLOEXEC) return -EINVAL;
        if (is_old && (attributes.build_id || attributes.inherit_thread ||
                       (attributes.read_format & PERF_FORMAT_LOST) != 0))
            return -EINVAL;
        if (!is_root &&
            std::stoi(settings["perf_event_paranoid"]) > (attributes.exclude_kernel ? 2 : 1))
            return -EACCES;
        if (attributes.type == PERF_TYPE_HARDWARE && std::max(cpu, 0) >= cpus_with_counters)
            return -ENOENT;
        if (attributes.type == PERF_TYPE_SOFTWARE && attributes.config >= PERF_COUNT_SW_MAX)
            return -ENOENT;
        Event& event = events.emplace_back(Event{attributes, cpu});
        if (cpu < 0) {
            event.count = cycles_per_microsecond;
            event.time_running = 1000;
        }
        return static_cast<int>(events.size()) - 1;
    }
    void close(int descriptor) override { events[descriptor].open = false; }
    int map(int descriptor, size_t size, void** address) override {
        if (size > lockable) return -EPERM;
        lockable -= size;
        events[descriptor].memory.resize(size / 8);
        *address = events[descriptor].memory.data();
        return 0;
    }
    void unmap(void* /*address*/, size_t size) override { lockable += size; }
    int control(int /*descriptor*/, unsigned long /*request*/,
                unsigned long /*argument*/) override {
        return 0;
    }
    long read(int descriptor, std::span<uint64_t> values) override {
        const Event& event = events[descriptor];
        std::ranges::copy(std::array{event.count, event.time_running, event.lost}, values.begin());
        return 24;
    }
    int poll(std::span<pollfd> /*descriptors*/, int /*timeout_ms*/) override { return 0; }
    std::optional<std::string> setting(const char* path) override {
        auto found = settings.find(std::strrchr(path, '/') + 1);
        return found == settings.end() ? std::nullopt : std::optional(found->second);
    }
    size_t page_size() override { return kPage; }
};

}  // namespace sonde::test
