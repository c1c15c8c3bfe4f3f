#include "base/error.hpp"

#include <system_error>

namespace sonde {

Error system_error(std::string_view what, int code) {
    return {format("{}: {}", what, std::generic_category().message(code)), code};
}

Error within(std::string_view context, const Error& cause) { return cause.within(context); }

Result<uint64_t> parse_size(std::string_view name, std::string_view text) {
    size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
    uint64_t count = parse_number(text.substr(0, digits)).value_or(0);
    std::string suffix = to_upper(text.substr(digits));
    uint64_t unit = 1;
    for (std::string prefix : {"", "K", "M", "G"}) {
        bool is_unit = suffix == prefix || suffix == prefix + "B" ||
                       (!prefix.empty() && suffix == prefix + "IB");
        if (is_unit && count != 0 && count <= UINT64_MAX / unit) return count * unit;
        unit *= kKiB;
    }
    return fail("{} takes a whole number above 0, with K, M or G if you like, not \"{}\"", name,
                text);
}

}  // namespace sonde
