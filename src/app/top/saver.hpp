#pragma once

#include "app/record/options.hpp"
#include "app/record/output/background.hpp"
#include "profile/profile.hpp"

namespace sonde::top {

/// Saves profiles in the background, one at a time. Each method returns a message for the user.
class Saver {
public:
    /// `options` must outlive it.
    explicit Saver(const record::Options& options) : options_(options) {}

    /// Saves `profile` as it is now. It may be null.
    std::string start(profile::Profile* profile);
    /// How the save went, once it is done.
    std::optional<std::string> poll();
    /// Waits for that.
    std::optional<std::string> finish();

private:
    const record::Options& options_;
    std::optional<record::Background> work_;
};

}  // namespace sonde::top
