#pragma once

#include "sonde/perf/fake_kernel.hpp"

namespace sonde::test {

/// A machine whose CPUs 0 and 1 are performance cores, and whose CPU 2 is an efficiency core. It
/// follows Linux's tools/perf/Documentation/intel-hybrid.txt.
struct HybridKernel : perf::FakeKernel {
    static constexpr uint32_t kCore = PERF_TYPE_RAW;
    static constexpr uint32_t kAtom = 8;

    HybridKernel() {
        has_counters = is_root = true;
        files[kOnlineCpus] = "0-2";
        for (auto [name, type, cpus] :
             {std::tuple("cpu_core", kCore, "0-1"), std::tuple("cpu_atom", kAtom, "2-3")}) {
            std::string folder = std::string("/sys/bus/event_source/devices/") + name;
            files[folder + "/type"] = std::to_string(type);
            files[folder + "/cpus"] = cpus;
            files[folder + "/format/event"] = "config:0-7";
            files[folder + "/events/cpu-cycles"] = "event=0x3c";
            files[folder + "/events/mem-loads"] = "event=0xd0";
        }
    }

    static uint32_t pmu_of_cpu(int cpu) { return cpu == 2 ? kAtom : kCore; }
    /// 0 for a software event.
    static uint32_t pmu_of(const perf_event_attr& attributes, int cpu) {
        if (attributes.type == PERF_TYPE_SOFTWARE) return 0;
        if (attributes.type >= PERF_TYPE_RAW) return attributes.type;
        auto named = static_cast<uint32_t>(attributes.config >> 32);
        return named != 0 ? named : pmu_of_cpu(cpu);
    }

    int open(const perf_event_attr& attributes, int pid, int cpu, int group,
             unsigned long flags) override {
        uint32_t pmu = pmu_of(attributes, cpu);
        if ((pmu != 0 && cpu != -1 && pmu != pmu_of_cpu(cpu)) ||
            (pmu == kAtom && atom_lacks_events) ||
            (attributes.config >> 32 != 0 && !knows_extended_types))
            return -ENOENT;
        return FakeKernel::open(attributes, pid, cpu, group, flags);
    }

    /// The watched thread runs on `cpu` for `time`, and causes `count` of every event. The hardware
    /// has room for `share` of that time.
    void run(int cpu, uint64_t count, uint64_t time, double share = 1) {
        for (Event& event : events) {
            uint32_t pmu = 0;
            for (Event& member : events) {
                if (member.leader == event.leader)
                    pmu = std::max(pmu, pmu_of(member.attributes, member.target.cpu));
            }
            bool is_there = event.target.cpu == -1 || event.target.cpu == cpu;
            if (!is_there && event.target.pid == -1) continue;
            double part = !is_there ? 0 : pmu == 0 ? 1 : pmu == pmu_of_cpu(cpu) ? share : 0;
            event.advance(static_cast<uint64_t>(part * static_cast<double>(count)), time,
                          static_cast<uint64_t>(part * static_cast<double>(time)));
        }
    }

    bool atom_lacks_events = false;
    bool knows_extended_types = true;
};

}  // namespace sonde::test
