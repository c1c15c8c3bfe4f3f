#include "runtimes/python/layout.hpp"

#include <algorithm>
#include <bit>

#include "runtimes/memory.hpp"
#include "runtimes/plan_step.h"

namespace sonde::runtimes::python {
namespace {

/// A member that has this added gives its offset's place in the interpreter's own table.
constexpr uint32_t kInTable = 1U << 31;

constexpr std::array kLayouts{
    Layout{
#include "runtimes/python/layouts/3.9.inc"
    },
    Layout{
#include "runtimes/python/layouts/3.10.inc"
    },
    Layout{
#include "runtimes/python/layouts/3.11.inc"
    },
    Layout{
#include "runtimes/python/layouts/3.12.inc"
    },
    Layout{
#include "runtimes/python/layouts/3.13.inc"
    },
    Layout{
#include "runtimes/python/layouts/3.13t.inc"
    },
    Layout{
#include "runtimes/python/layouts/3.14.inc"
    },
    Layout{
#include "runtimes/python/layouts/3.14t.inc"
    },
};

/// Nothing if the table has a number that cannot be an offset.
std::optional<Layout> fill_in(const Layout& layout, const Fields& table) {
    auto members = std::bit_cast<std::array<uint32_t, sizeof(Layout) / sizeof(uint32_t)>>(layout);
    for (uint32_t& member : members) {
        uint64_t offset = member < kInTable ? member : table.at(member - kInTable);
        if (offset > kMiB) return std::nullopt;
        member = static_cast<uint32_t>(offset);
    }
    return std::bit_cast<Layout>(members);
}

bool is_plausible(const Layout& layout) {
    return layout.code_first_line < std::min(layout.code_file, layout.code_name) &&
           std::max(layout.code_file, layout.code_shown_name) < layout.code_lines &&
           layout.code_extent() <= kMaxDigestedSize &&
           std::max(layout.thread_extent(), layout.frame_extent()) <= kMaxPlanBlock;
}

}  // namespace

uint32_t Layout::thread_extent() const {
    return std::max({thread_next, thread_interpreter, thread_handle, thread_frame}) + kWord;
}

uint32_t Layout::frame_extent() const {
    uint32_t last = std::max(
        {frame_previous, frame_code, frame_position, frame_running, frame_owner, frame_code_copy});
    return last - last % kWord + kWord;
}

uint32_t Layout::call_extent() const { return std::max(call_frame, call_previous) + kWord; }

uint32_t Layout::code_extent() const { return code_lines + kWord - code_first_line; }

Result<Layout> layout_for(uint32_t version, Bytes runtime) {
    constexpr uint32_t kFinalRelease = 0xf;
    constexpr uint32_t kFirstWithTable = 13;
    // The table begins with a mark, the version, and whether the build is free-threaded.
    constexpr std::string_view kMark = "xdebugpy";
    uint32_t major = version >> 24;
    uint32_t minor = version >> 16 & 0xff;
    Fields table{{runtime.begin(), runtime.end()}};
    bool has_table = as_text(runtime).starts_with(kMark);
    uint64_t is_free_threaded = has_table ? table.at(2 * kWord) : 0;
    const auto* known = std::ranges::find_if(kLayouts, [&](const Layout& layout) {
        return major == 3 && layout.minor == minor && layout.is_free_threaded == is_free_threaded;
    });
    if (known == kLayouts.end())
        return fail("Sonde knows Python 3.{} to 3.{}, and not {}.{}", kLayouts.front().minor,
                    kLayouts.back().minor, major, minor);
    if ((version >> 4 & 0xf) != kFinalRelease)
        return fail("it is a pre-release of Python 3.{}, whose layout may differ", minor);
    auto layout = has_table == (minor >= kFirstWithTable) ? fill_in(*known, table) : std::nullopt;
    if (!layout || !is_plausible(*layout))
        return fail("its table of offsets is not laid out as in Python 3.{}", minor);
    return *layout;
}

}  // namespace sonde::runtimes::python
