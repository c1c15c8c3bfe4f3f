#include "app/launch/guardian.hpp"

namespace sonde::launch {

Guardian::Guardian(const File& /*file*/, const std::function<void()>& /*last_will*/) {}

}  // namespace sonde::launch
