#pragma once

#include "runtimes/ruby/vm.hpp"
#include "tracking/address_space.hpp"
#include "unwind/walker.hpp"

namespace sonde::runtimes::ruby {

/// The file that holds a CRuby: libruby, or a program that has it linked in.
class Binary {
public:
    /// Null if `module` holds no Ruby.
    static std::shared_ptr<Binary> of(const tracking::Module& module);

    const std::string& version() const { return version_; }
    /// It lacks the layout and the bias.
    Image& image() { return image_; }

    /// How to leave code that a JIT has made, which has no unwind info.
    unwind::Recipe leave_jit_code(const tracking::AddressSpace& space, unwind::Frame frame);

private:
    static std::optional<CollectorFields> read_collector(Bytes during_gc, Bytes gc_count);
    /// Whether `address` follows a call of JIT code.
    bool is_return_from_jit(const tracking::AddressSpace& space, Address address);

    std::string path_;
    std::string version_;
    Image image_;
    HashMap<Address, bool> follows_indirect_call_;
};

}  // namespace sonde::runtimes::ruby
