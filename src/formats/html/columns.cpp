#include "formats/html/columns.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/text.hpp"

namespace sonde::formats::html {
namespace {

constexpr std::string_view kDigits =
    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz-_";
constexpr int kDigitBits = 6;
constexpr size_t kBlockSize = 128;
/// A block's least number is written with this added, so that it is never negative.
constexpr int64_t kBias = int64_t{1} << 52;
constexpr int kDigitsOfLeast = 9;
/// In a block's first digit, it says that the numbers are steps from one value to the next.
constexpr int kHasSteps = 16;

void append_digits(std::string& text, int64_t number, int digits) {
    while (digits-- > 0)
        text += kDigits[static_cast<size_t>(number >> (kDigitBits * digits)) % kDigits.size()];
}

/// The digits that each number needs once the least of them is subtracted.
int width_of(std::span<const int64_t> numbers) {
    auto [least, most] = std::ranges::minmax(numbers);
    int bits = 64 - std::countl_zero(static_cast<uint64_t>(most - least));
    return (bits + kDigitBits - 1) / kDigitBits;
}

/// `previous` is the value before the block.
void append_block(std::string& text, std::span<const int64_t> values, int64_t previous) {
    std::vector<int64_t> steps(values.size());
    std::adjacent_difference(values.begin(), values.end(), steps.begin());
    steps[0] -= previous;
    bool has_steps = width_of(steps) < width_of(values);
    std::span<const int64_t> numbers = has_steps ? steps : values;
    int width = width_of(numbers);
    int64_t least = std::ranges::min(numbers);
    append_digits(text, width + (has_steps ? kHasSteps : 0), 1);
    append_digits(text, least + kBias, kDigitsOfLeast);
    for (int64_t number : numbers) append_digits(text, number - least, width);
}

}  // namespace

void write_column(JsonWriter& json, size_t size, const std::function<int64_t(size_t)>& value_at) {
    // Every step then lies within the bias too.
    constexpr int64_t kLargest = kBias / 2 - 1;
    std::string text = format("[{},\"", size);
    std::vector<int64_t> block;
    int64_t previous = 0;
    for (size_t row = 0; row < size; row++) {
        block.push_back(std::clamp(value_at(row), -kLargest, kLargest));
        if (block.size() < kBlockSize && row + 1 < size) continue;
        append_block(text, block, previous);
        previous = block.back();
        block.clear();
    }
    json.literal(text.append("\"]"));
}

}  // namespace sonde::formats::html
