#pragma once

#include <bit>

#include "engines/stub/protocol.hpp"

/// Converts an Invitation to and from the value of an environment variable. Both functions are
/// signal-safe.
namespace sonde::engines::stub {

using InvitationBytes = std::array<uint8_t, sizeof(Invitation)>;
using InvitationText = std::array<char, 2 * sizeof(Invitation)>;
constexpr std::string_view kHexDigits = "0123456789abcdef";

inline InvitationText encode(const Invitation& invitation) noexcept {
    InvitationText text{};
    size_t next = 0;
    for (uint8_t byte : std::bit_cast<InvitationBytes>(invitation)) {
        text[next++] = kHexDigits[byte / 16];
        text[next++] = kHexDigits[byte % 16];
    }
    return text;
}

inline bool decode(std::string_view text, Invitation& invitation) noexcept {
    InvitationBytes bytes{};
    if (text.size() != 2 * bytes.size()) return false;
    for (size_t i = 0; i < bytes.size(); i++)
        bytes[i] = static_cast<uint8_t>(16 * kHexDigits.find(text[2 * i]) +
                                        kHexDigits.find(text[2 * i + 1]));
    invitation = std::bit_cast<Invitation>(bytes);
    invitation.path.back() = '\0';
    return true;
}

}  // namespace sonde::engines::stub
