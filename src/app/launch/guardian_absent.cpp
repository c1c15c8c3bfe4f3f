#include "app/launch/guardian.hpp"

namespace sonde::launch {

Guardian::Guardian(const File& /*file*/, const std::function<void()>& /*on_parent_death*/) {}

}  // namespace sonde::launch
