#pragma once

#include "sonde/perf/record.hpp"
#include "tracking/address_space.hpp"

namespace sonde::decoders {

/// The user's part of a sample's call chain: the running address, and then return addresses.
std::vector<Address> user_chain_of(const perf::Sample& sample);

/// Checks the kernel's chain of frame pointers against the unwind tables. The kernel follows
/// whatever the register holds, so the chain can skip callers, or run on into junk.
class FrameChain {
public:
    /// What follows a frame in the chain.
    enum class Link : uint8_t {
        kCaller,
        kOuterCaller,  // the function has set up no frame, so at least its caller is skipped
        kRoot,
        kScheduler,  // as kCaller, in Go's scheduler
        kMoreStack,  // nothing of use: Go's morestack, whose callers' stack is being moved
    };
    /// It stands for the callers that the chain has skipped, and reads "[unknown]".
    static constexpr Address kGap = 0;

    explicit FrameChain(journal::Cpu cpu) : cpu_(cpu) {}

    Link link_of(const unwind::Recipe& recipe) const;
    Link link_at(Address address, bool interrupted, const tracking::AddressSpace& space);

    /// Appends the frames that `returns` lead to. `link` is that of the last of `frames`. Returns
    /// nothing if the chain runs out before its root.
    std::optional<journal::WalkEnd> append(std::vector<Address>& frames, Link link,
                                           std::span<const Address> returns,
                                           const tracking::AddressSpace& space);

private:
    Address skipped_caller(Address callee, Address next, const tracking::AddressSpace& space);

    journal::Cpu cpu_;
    /// The last part of each key is the version of the address space.
    HashMap<std::pair<Address, uint64_t>, Link> links_;
    HashMap<std::tuple<Address, Address, uint64_t>, Address> skipped_callers_;
};

}  // namespace sonde::decoders
