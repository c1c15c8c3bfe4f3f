#pragma once

#include "formats/listing/labels.hpp"
#include "formats/listing/sums.hpp"
#include "formats/listing/table.hpp"

namespace sonde::formats {

/// What the parts of a listing's text are made from.
struct ListingPage {
    const profile::Profile& profile;
    const profile::Listing& listing;
    const TextOptions& options;
    ListingSums sums;
    ListingLabels labels;
};

/// The instructions of each part, with their source beside them, or above them if the page is
/// narrow.
void write_assembly(const ListingPage& page, CostTable& table);

}  // namespace sonde::formats
