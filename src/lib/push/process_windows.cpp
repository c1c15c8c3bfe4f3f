#include "lib/push/pusher.hpp"

namespace sonde::push_library {

void without_signals(const std::function<void()>& body) { body(); }

// A DLL's exit handlers run after its threads have been ended, perhaps while they held a lock.
void watch_process(void (* /*handler*/)(), void (* /*in_child*/)()) {}

}  // namespace sonde::push_library
