#include "decoders/perf/frame_chain.hpp"

namespace sonde::decoders {
namespace {

constexpr size_t kMostCached = 1 << 16;

}  // namespace

std::vector<Address> user_chain_of(const perf::Sample& sample) {
    std::vector<Address> chain;
    bool is_in_user_part = false;
    for (Address address : sample.callchain) {
        if (address >= PERF_CONTEXT_MAX) {
            is_in_user_part = address == PERF_CONTEXT_USER;
        } else if (is_in_user_part) {
            chain.push_back(address);
        }
    }
    return chain;
}

FrameChain::Link FrameChain::link_of(const unwind::Recipe& recipe) const {
    const unwind::Rule& rule = recipe.rule;
    if (rule.is_root()) return Link::kRoot;
    if (recipe.stack_switch == unwind::StackSwitch::kScheduler) return Link::kScheduler;
    if (recipe.stack_switch == unwind::StackSwitch::kMoreStack) return Link::kMoreStack;
    if (rule.cfa != unwind::Rule::Cfa::kRegister || recipe.has_frame_record) return Link::kCaller;
    // On arm64, a rule that starts from the stack pointer does not mean that there is no frame.
    bool lacks_frame =
        cpu_ == journal::Cpu::kArm64
            ? rule.registers[rule.return_register].kind() == unwind::Location::Kind::kSame
            : rule.cfa_register == unwind::Amd64::kRoles.stack_pointer;
    return lacks_frame ? Link::kOuterCaller : Link::kCaller;
}

FrameChain::Link FrameChain::link_at(Address address, bool interrupted,
                                     const tracking::AddressSpace& space) {
    if (cpu_ == journal::Cpu::kUnknown) return Link::kCaller;
    if (links_.size() == kMostCached) links_.clear();
    auto [entry, added] = links_.try_emplace({address, space.version()});
    if (added) entry->second = link_of(space.find(address, interrupted));
    return entry->second;
}

Address FrameChain::skipped_caller(Address callee, Address next,
                                   const tracking::AddressSpace& space) {
    const tracking::Mapping* mapping = space.mapping_at(callee);
    if (mapping == nullptr || mapping != space.mapping_at(next) || !mapping->module->file)
        return kGap;
    if (skipped_callers_.size() == kMostCached) skipped_callers_.clear();
    auto [entry, added] = skipped_callers_.try_emplace({callee, next, space.version()});
    if (added) {
        auto found = mapping->module->load_image().find_skipped_caller(
            ImageAddress{callee - mapping->bias}, ImageAddress{next - mapping->bias});
        entry->second = found ? raw(*found) + mapping->bias : kGap;
    }
    return entry->second;
}

std::optional<journal::WalkEnd> FrameChain::append(std::vector<Address>& frames, Link link,
                                                   std::span<const Address> returns,
                                                   const tracking::AddressSpace& space) {
    using journal::WalkEnd;
    for (bool is_in_scheduler = false;; returns = returns.subspan(1)) {
        is_in_scheduler |= link == Link::kScheduler;
        if (link == Link::kRoot) return WalkEnd::kRoot;
        if (link == Link::kMoreStack)
            return is_in_scheduler ? WalkEnd::kRoot : WalkEnd::kOtherStack;
        if (returns.empty()) return std::nullopt;
        Address address = returns.front() - 1;
        if (space.mapping_at(address) == nullptr) return WalkEnd::kNoFramePointer;
        if (link == Link::kOuterCaller)
            frames.push_back(skipped_caller(frames.back(), address, space));
        frames.push_back(address);
        link = link_at(address, false, space);
    }
}

}  // namespace sonde::decoders
