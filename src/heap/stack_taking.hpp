#pragma once

#include "heap/worker_outlet.hpp"
#include "in_process/walking/code_history.hpp"
#include "tracking/modules.hpp"

/// How a thread that allocates gets its own stack, which depends on the system.
namespace sonde::heap {

struct Sample {
    Address start = 0;
    /// The return address that its stack begins at.
    Address caller = 0;
    SampleHeader header;
};

/// Whether the worker has done what `take_stack` needs of it.
bool can_take_stacks() noexcept;
/// Walks into `space`, whose lease the caller holds, and calls `post_sample`.
void take_stack(Sample& sample, in_process::Workspace& space) noexcept;
/// `sample.header.stack` describes the frames in `space`. Those before the caller's are left out.
void post_sample(Sample& sample, in_process::Workspace& space) noexcept;

/// Creates the history that maps a stack's `version` to the code that was loaded then.
std::unique_ptr<in_process::CodeHistory> make_code_history(tracking::Modules& modules);

}  // namespace sonde::heap
