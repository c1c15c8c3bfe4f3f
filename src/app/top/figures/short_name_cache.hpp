#pragma once

#include "profile/profile.hpp"

namespace sonde::top {

/// Gives what `formats::short_names` does, for one profile after another. Parsing thousands of C++
/// names for each page would delay the keys, so it parses only what has changed.
class ShortNameCache {
public:
    /// Beside the profile's functions.
    std::vector<std::string> names_of(const profile::Profile& profile);

private:
    /// Names that would be the same if each were shortened alone, and so must be told apart.
    struct Family {
        std::vector<std::string> full_names;
        std::vector<std::string> short_names;
    };

    const std::string& alone(const std::string& full_name);

    HashMap<std::string, std::string> alone_;
    /// As the last profile had them, by the name that they share.
    HashMap<std::string, Family> families_;
};

}  // namespace sonde::top
