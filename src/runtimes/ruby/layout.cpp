#include "runtimes/ruby/layout.hpp"

namespace sonde::runtimes::ruby {
namespace {

constexpr std::array kLayouts{
    Layout{
#include "runtimes/ruby/layouts/3.1.inc"
    },
    Layout{
#include "runtimes/ruby/layouts/3.2.inc"
    },
    Layout{
#include "runtimes/ruby/layouts/3.3.inc"
    },
    Layout{
#include "runtimes/ruby/layouts/3.4.inc"
    },
    Layout{
#include "runtimes/ruby/layouts/4.0.inc"
    },
};

}  // namespace

Result<const Layout*> layout_for(std::string_view version) {
    std::string_view rest = version;
    auto major = parse_number(take_until(rest, '.'));
    auto minor = parse_number(take_until(rest, '.'));
    for (const Layout& layout : kLayouts) {
        if (major == layout.major && minor == layout.minor && (rest.empty() || parse_number(rest)))
            return &layout;
    }
    return fail("Sonde knows Ruby {}.{} to {}.{}, and not \"{}\"", kLayouts.front().major,
                kLayouts.front().minor, kLayouts.back().major, kLayouts.back().minor, version);
}

Layout with_long_mutexes(Layout layout) {
    layout.vm_lock_owner += sizeof(uint64_t);
    layout.thread_name += sizeof(uint64_t);
    if (layout.vm_shapes != 0) layout.vm_shapes += 2 * sizeof(uint64_t);
    return layout;
}

std::optional<uint32_t> probe(uint32_t usual, const std::function<bool(uint32_t)>& fits) {
    constexpr uint32_t kFarthest = 64;
    for (uint32_t distance = 0; distance <= kFarthest; distance += sizeof(uint64_t)) {
        if (fits(usual + distance)) return usual + distance;
        if (distance != 0 && distance < usual && fits(usual - distance)) return usual - distance;
    }
    return std::nullopt;
}

}  // namespace sonde::runtimes::ruby
