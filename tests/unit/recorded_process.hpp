#pragma once

#include <fstream>

#include "runtimes/runtime.hpp"
#include "support.hpp"

namespace sonde::test {

/// What tools/record_runtime.cpp has printed of a real process.
class RecordedProcess : public runtimes::Memory {
public:
    static uint64_t take_hex(std::string_view& words) {
        return parse_number(take_word(words), 16).value_or(0);
    }

    /// `on_other` gets the first word and the rest of each line that is about the runtime.
    void load(std::string_view name,
              const std::function<void(std::string_view, std::string_view)>& on_other) {
        std::ifstream file(format("{}/{}.txt", SONDE_SAMPLES, name));
        for (std::string line; std::getline(file, line);) {
            std::string_view rest = line;
            std::string_view kind = take_word(rest);
            auto next = [&] { return take_hex(rest); };
            if (kind == "native") {
                natives.push_back({next(), next(), next(), next(),
                                   static_cast<runtimes::NativeFrame::Origin>(next())});
                names[natives.back().address] = take_word(rest);
            } else if (kind == "memory") {
                Address address = next();
                for (uint8_t byte : from_hex(take_word(rest))) bytes[address++] = byte;
            } else {
                on_other(kind, rest);
            }
        }
        ASSERT_FALSE(natives.empty());
    }

    /// What was never read is 0, unless that is all of it.
    bool read(std::span<const MemoryPiece> pieces) override {
        for (auto [address, buffer] : pieces) {
            bool is_known = buffer.empty();
            for (uint8_t& byte : buffer) {
                auto found = bytes.find(address++);
                is_known |= found != bytes.end();
                byte = found != bytes.end() ? found->second : 0;
            }
            if (!is_known) return false;
        }
        return true;
    }

    std::vector<runtimes::NativeFrame> natives;
    /// Of the extension's functions. The others have "-".
    HashMap<Address, std::string> names;
    HashMap<Address, uint8_t> bytes;
};

}  // namespace sonde::test
