#pragma once

#include "import/perf_data/header.hpp"

namespace sonde::perf_data {

/// One quantity can be recorded as several events: for user code and for the kernel, or for each
/// kind of core. Of `candidates`, which all measure it, this gives some that do not overlap. It
/// prefers those that cover more, and then the earlier ones.
std::vector<Index> choose_parts(const Header& header, std::vector<Index> candidates);

/// Whether two events count the same thing, though perhaps in different modes or kinds of core.
bool count_the_same(const perf_event_attr& a, const perf_event_attr& b);

}  // namespace sonde::perf_data
