// Spends its time in functions inlined several levels deep, from this file and from headers.
#include <algorithm>
#include <cstdio>
#include <map>
#include <vector>

namespace app {

struct Random {
    unsigned state = 1;
    unsigned next() { return state = state * 1664525 + 1013904223; }
};

[[gnu::noinline]] size_t count_distinct(const std::vector<unsigned>& numbers) {
    std::map<unsigned, int> counts;
    for (unsigned number : numbers) counts[number % 500]++;
    return counts.size();
}

}  // namespace app

int main() {
    app::Random random;
    std::vector<unsigned> numbers(2000);
    size_t total = 0;
    // The rounds are short, so that any few dozen samples in a row fall in both functions.
    for (int round = 0; round < 500; round++) {
        std::generate(numbers.begin(), numbers.end(), [&] { return random.next(); });
        std::sort(numbers.begin(), numbers.end());
        total += app::count_distinct(numbers);
    }
    std::printf("%zu\n", total);
}
