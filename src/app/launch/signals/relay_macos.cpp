#include "app/launch/signals/relay.hpp"

namespace sonde::launch {

std::unique_ptr<Relay> Relay::create(Command& command, Signals& signals) {
    return std::make_unique<Relay>(command, signals);
}

void bear_witness_if_asked(std::span<const std::string> /*arguments*/) {}

}  // namespace sonde::launch
