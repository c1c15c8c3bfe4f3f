#pragma once

#include "app/top/figures/stretch.hpp"

/// The rows that the view lists, with the figures that `sonde report` gives for the same profile.
namespace sonde::top {

struct Row {
    /// Finds the same function, thread or process in another stretch.
    std::string key;
    /// As it is shown in a table, and in full. Both are untrusted.
    std::string name;
    std::string full_name;
    /// A function's library, or a thread's process.
    std::string owner;
    int64_t self = 0;
    int64_t total = 0;
    mutable std::string typed_name_cache;

    /// See `formats::typed_name`.
    const std::string& typed_name() const;
};

/// `short_names` go beside the profile's functions.
std::vector<Row> list_functions(const profile::Profile& profile,
                                std::span<const std::string> short_names, Index metric);

/// `path` has the key of a function, then that of one of its callers, and so on. Each row is a
/// caller of the last, with the self and total cost that the first function has when it is called
/// that way. Where the function recurs, its innermost call counts.
std::vector<Row> list_callers(const profile::Profile& profile,
                              std::span<const std::string> short_names, Index metric,
                              std::span<const std::string> path);

/// Each has its weight as both costs.
std::vector<Row> list_threads(const Stretch& stretch, Index metric);
std::vector<Row> list_processes(const Stretch& stretch, Index metric);

/// Keeps only the thread, or the threads of the process, whose row has this key.
void keep_task(Stretch& stretch, std::string_view key);

}  // namespace sonde::top
