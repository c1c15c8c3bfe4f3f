#include "import/etl/etl.hpp"

namespace sonde::etl {

Result<profile::RawProfile> read(Input& input, const Options& options) {
    profile::Builder builder;
    SONDE_TRY(replay(input, options, builder));
    return builder.finish();
}

}  // namespace sonde::etl
