// Samples its own main thread from a second one, and prints the commonest stacks.
// The kernel follows frame pointers, and dladdr knows only the names that a program exports, so:
//     g++ -std=c++20 -O1 -fno-omit-frame-pointer -rdynamic collatz.cpp -lsonde-perf
#include <cxxabi.h>
#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <map>
#include <sonde/perf.hpp>
#include <thread>

namespace perf = sonde::perf;

[[gnu::noinline]] uint64_t steps_to_one(uint64_t start) {
    // A function that keeps nothing on the stack may go without a frame, and would hide its caller.
    volatile uint64_t steps = 0;
    for (uint64_t n = start; n != 1; n = n % 2 == 0 ? n / 2 : 3 * n + 1) steps = steps + 1;
    return steps;
}

[[gnu::noinline]] uint64_t longest_below(uint64_t limit) {
    uint64_t longest = 0;
    for (uint64_t start = 1; start < limit; start++)
        longest = std::max(longest, steps_to_one(start));
    return longest;
}

namespace {

std::string name_at(uint64_t address) {
    Dl_info info{};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a sample holds addresses as numbers.
    if (dladdr(reinterpret_cast<void*>(address), &info) == 0 || info.dli_sname == nullptr)
        return "?";
    std::unique_ptr<char, void (*)(void*)> plain(
        abi::__cxa_demangle(info.dli_sname, nullptr, nullptr, nullptr), std::free);
    return plain ? plain.get() : info.dli_sname;
}

std::string describe(const perf::Sample& sample) {
    std::string stack;
    for (uint64_t address : sample.callchain) {
        if (address >= PERF_CONTEXT_MAX) continue;
        // A caller's address is the one after its call.
        stack += stack.empty() ? name_at(address) : " < " + name_at(address - 1);
    }
    return stack;
}

}  // namespace

int main() {
    auto sampler = perf::Sampler::open(perf::Builder::software(PERF_COUNT_SW_CPU_CLOCK)
                                           .user_only()
                                           .frequency(1000)
                                           .sample(PERF_SAMPLE_CALLCHAIN)
                                           .wake_after(50));
    if (auto started = sampler ? sampler->enable() : sampler.error(); !started) {
        std::cerr << started.error().message << '\n';
        return 1;
    }

    std::map<std::string, int> stacks;
    std::thread reader([&] {
        auto count = [&](const perf::Record& record) {
            perf::Decoded decoded = sampler->decode(record);
            if (const auto* sample = std::get_if<perf::Sample>(&decoded))
                stacks[describe(*sample)]++;
        };
        for (auto next = sampler->read(); next && next->status == perf::Sampler::Status::kRecord;
             next = sampler->read())
            count(next->record);
        while (auto record = sampler->try_read()) count(*record);
    });
    uint64_t longest = longest_below(1'000'000);
    std::ignore = sampler->disable();
    sampler->wake();
    reader.join();

    std::cout << "the longest chain has " << longest << " steps\n";
    std::multimap<int, std::string, std::greater<>> by_count;
    for (const auto& [stack, count] : stacks) by_count.emplace(count, stack);
    for (const auto& [count, stack] : by_count) std::cout << count << '\t' << stack << '\n';
}
