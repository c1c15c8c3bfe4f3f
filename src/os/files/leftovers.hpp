#pragma once

#include <functional>

#include "os/files/file.hpp"

/// What a process that was killed leaves in Sonde's own folders.
namespace sonde {

/// Whether `replace_file` gives such names to the files that it is still writing.
bool is_draft_name(std::string_view name);

/// No process that lives leaves a draft untouched for so long.
constexpr Nanoseconds kDraftLifetime = 3600 * kSecond;

/// Deletes the regular files in `folder` whose names `is_leftover` takes, and that nobody has
/// written for `age`.
void remove_leftovers(const std::string& folder, Nanoseconds age,
                      const std::function<bool(std::string_view name)>& is_leftover);

}  // namespace sonde
