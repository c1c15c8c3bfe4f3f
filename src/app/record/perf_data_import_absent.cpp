#include "app/record/perf_data_import.hpp"

namespace sonde::record {

bool is_perf_data(std::string_view head) { return head.starts_with("PERFILE2"); }

Result<profile::RawProfile> read_perf_data(Input& /*input*/, const File& /*file*/,
                                           debuginfo::Options& /*places*/,
                                           const ImportOptions& /*import*/,
                                           Feedback& /*feedback*/) {
    return fail("only Sonde for Linux reads perf.data. Import it there, and open the result here");
}

}  // namespace sonde::record
