#include "record/keeper.hpp"

namespace sonde::record {

std::unique_ptr<Keeper> Keeper::hide(File& /*journal*/, std::string_view /*stem*/) { return {}; }

}  // namespace sonde::record
