#pragma once

#include "formats/listing/listing.hpp"

namespace sonde::formats {

/// The printable texts for a listing's functions and source lines.
class ListingLabels {
public:
    /// All three must outlive it.
    ListingLabels(const profile::Profile& profile, const profile::Listing& listing,
                  const SourceTexts& sources, const TextOptions& options);

    /// For one of the profile's functions.
    std::string function(Index function) const { return printable(names_[function]); }
    /// For a function's name among the listing's strings.
    std::string name(Index string) const { return printable(names_[first_string_ + string]); }
    /// Such as "table.cpp:12".
    std::string place(const profile::Listing::Level& level) const;
    /// With spaces for its tabs. Empty if the file is not at hand.
    std::string source_line(const profile::Listing::Level& level) const;

private:
    const profile::Listing& listing_;
    /// Those of the profile's functions, and then from `first_string_` on, of the listing's
    /// strings.
    std::vector<std::string> names_;
    size_t first_string_ = 0;
    HashMap<Index, std::vector<std::string_view>> lines_;
};

}  // namespace sonde::formats
