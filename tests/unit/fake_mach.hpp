#pragma once

#include <map>

#include "base/byte_writer.hpp"
#include "os/clock.hpp"
#include "os/process/mach.hpp"
#include "unwind/arch.hpp"

namespace sonde::test {

/// A Mach-O image with one page of code at 0x1000, which has the functions `first` and `second`.
/// Once it is loaded, its tables lie at `tables`, though the file has them at 0x2000.
inline std::map<uint64_t, Buffer> mach_o_parts(uint8_t id, uint64_t base, uint64_t tables) {
    auto put = [](Buffer& bytes, auto... values) { (append_fixed(bytes, values), ...); };
    auto put_name = [](Buffer& bytes, std::string_view name) {
        append(bytes, as_bytes(name));
        bytes.resize(bytes.size() + 16 - name.size());
    };
    using Long = uint64_t;
    Buffer header;
    uint32_t cpu = unwind::kNativeCpu == journal::Cpu::kArm64 ? 0x0100000c : 0x01000007;
    put(header, 0xfeedfacfU, cpu, 0, 6, 5, 152 + 72 + 24 + 24 + 16, 0, 0, 0x19, 152);
    put_name(header, "__TEXT");
    put(header, base, Long{0x2000}, Long{0}, Long{0x2000}, 5, 5, 1, 0);
    put_name(header, "__text");
    put_name(header, "__TEXT");
    put(header, base + 0x1000, Long{0x1000}, 0x1000, 2, 0, 0, 0x80000400U, 0, 0, 0, 0x19, 72);
    put_name(header, "__LINKEDIT");
    put(header, base + tables, Long{0x1000}, Long{0x2000}, Long{0x1000}, 1, 1, 0, 0, 0x1b, 24);
    header.insert(header.end(), 16, id);
    // Its names are a small part of a large table.
    put(header, 2, 24, 0x2010, 3, 0x2100, 0xf00, 0x26, 16, 0x2000, 8);
    Buffer lists{0x80, 0x20, 0x80, 0x02, 0x80, 0x02};
    lists.resize(0x10);
    put(lists, 1, 0x10f, base + 0x1000, 8, 0x10f, base + 0x1100, 16, 0x10e, base + 0x1200);
    lists.resize(0x101);
    append(lists, as_bytes(std::string_view("_first\0_second\0<redacted>", 25)));
    lists.resize(0x1000);
    header.resize(0x2000);
    return {{0, header}, {tables, lists}};
}

/// One process. It counts the rights that are held to each port.
class FakeMach final : public os::mach::System {
public:
    using Port = os::mach::Port;
    using State = os::TaskStatus::State;
    static constexpr uint32_t kProcess = 5'000'000;
    static constexpr Address kList = 0x5000;

    struct Thread {
        uint32_t id = 0;
        State state = State::kRunning;
        unwind::Registers registers;
        Nanoseconds cpu = 0;
        int suspensions = 0;
    };

    void load(Address header, uint8_t id, std::string_view path) {
        for (auto& [offset, bytes] : mach_o_parts(id, 0x100000000, 0x8000))
            memory[header + offset] = bytes;
        // It ends with its page, before a hole.
        Buffer& page = memory[header - 0x2000] = Buffer(0x1000);
        std::ranges::copy(path, page.end() - std::ssize(path) - 1);
        for (Address word : {header, header - 0x1001 - path.size(), Address{0}})
            append_fixed(memory[kList + 0x1000], word);
        std::array<uint64_t, 25> list{15 | (memory[kList + 0x1000].size() / 24) << 32,
                                      kList + 0x1000};
        append_fixed(memory[kList] = {}, list);
    }

    std::optional<os::TaskStatus> status_of(uint32_t pid) override {
        if (pid != kProcess || name.empty()) return std::nullopt;
        return os::TaskStatus{.name = name, .state = State::kRunning};
    }
    std::vector<uint32_t> children_of(uint32_t /*pid*/) override { return {}; }
    std::optional<Port> task_of(uint32_t /*pid*/) override {
        if (task == 0) return std::nullopt;
        rights[task]++;
        return task;
    }
    std::vector<Port> threads_of(Port asked) override {
        std::vector<Port> ports;
        for (const auto& [port, thread] : threads) {
            if (asked == task) rights[ports.emplace_back(port)]++;
        }
        return ports;
    }
    void release(Port port) override {
        if (--rights[port] == 0) rights.erase(port);
    }
    Address image_list(Port /*task*/) override { return kList; }
    /// Running threads use all of the time.
    void wait(int /*wake*/, Nanoseconds timeout) override {
        wait_until_ready(-1, timeout);
        for (auto& [port, thread] : threads)
            thread.cpu += thread.state == State::kRunning ? timeout : 0;
    }

    uint32_t id_of(Port port) noexcept override { return threads[port].id; }
    std::optional<os::mach::ThreadInfo> describe(Port port) noexcept override {
        auto found = threads.find(port);
        if (found == threads.end()) return std::nullopt;
        const Thread& thread = found->second;
        return os::mach::ThreadInfo{thread.cpu,
                                    thread.suspensions > 0 ? State::kStopped : thread.state};
    }
    bool suspend(Port port) noexcept override {
        stops++;
        return threads.contains(port) && ++threads[port].suspensions > 0;
    }
    void resume(Port port) noexcept override { threads[port].suspensions--; }
    std::optional<unwind::Registers> registers_of(Port port) noexcept override {
        return threads[port].registers;
    }
    bool read(Port /*task*/, Address start, std::span<uint8_t> buffer) noexcept override {
        while (!buffer.empty()) {
            auto region = region_from(task, start);
            if (!region || region->start > start) return false;
            size_t size = std::min(buffer.size(), region->end - start);
            std::memcpy(buffer.data(), &memory[region->start][start - region->start], size);
            start += size;
            buffer = buffer.subspan(size);
        }
        return true;
    }
    std::optional<os::mach::Region> region_from(Port /*task*/, Address address) noexcept override {
        for (const auto& [start, bytes] : memory) {
            if (start + bytes.size() > address)
                return os::mach::Region{start, start + bytes.size(), true,
                                        std::ranges::count(stacks, start) != 0, start == generated};
        }
        return std::nullopt;
    }

    std::string name = "app";
    Port task = 1;
    std::map<Port, Thread> threads;
    std::map<Address, Buffer> memory;
    std::vector<Address> stacks;
    Address generated = 0;
    std::map<Port, int> rights;
    int stops = 0;
};

}  // namespace sonde::test
