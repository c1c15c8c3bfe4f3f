#include "base/lines.hpp"

#include <algorithm>

namespace sonde {

Result<> read_lines(Input& input, size_t longest,
                    const std::function<Result<>(std::string_view)>& take) {
    Buffer block(256 * kKiB);
    std::string line;
    uint64_t number = 1;
    auto end_line = [&]() -> Result<> {
        if (Result<> taken = take(number == 1 ? without_byte_order_mark(line) : line); !taken)
            return within(format("line {}", with_commas(number)), taken.error());
        line.clear();
        number++;
        return {};
    };
    for (bool follows_return = false;;) {
        SONDE_ASSIGN(size_t size, input.read(block));
        if (size == 0) return line.empty() ? Result<>() : end_line();
        for (std::string_view rest = as_text(block).substr(0, size); !rest.empty();) {
            if (std::exchange(follows_return, false) && rest[0] == '\n') rest.remove_prefix(1);
            auto end = static_cast<size_t>(
                std::ranges::find_if(rest, [](char c) { return c == '\n' || c == '\r'; }) -
                rest.begin());
            line += rest.substr(0, end);
            if (line.size() > longest)
                return fail("line {} is longer than {}", with_commas(number), size_text(longest));
            if (end == rest.size()) break;
            follows_return = rest[end] == '\r';
            rest.remove_prefix(end + 1);
            SONDE_TRY(end_line());
        }
    }
}

}  // namespace sonde
