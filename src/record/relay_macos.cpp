#include "record/relay.hpp"

namespace sonde::record {

std::unique_ptr<Relay> Relay::create(Command& command, Signals& signals) {
    return std::make_unique<Relay>(command, signals);
}

}  // namespace sonde::record
