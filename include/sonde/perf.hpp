#pragma once

/// The perf_event library: link sonde::perf. perf_event_open(2) is the reference for every field
/// and flag. Tests can add sonde/perf/fake_kernel.hpp.

#include "sonde/perf/builder.hpp"
#include "sonde/perf/cores.hpp"
#include "sonde/perf/counter.hpp"
#include "sonde/perf/sampler.hpp"
