#pragma once

#include "runtimes/ruby/vm.hpp"
#include "tracking/address_space.hpp"
#include "unwind/walker.hpp"

namespace sonde::ruby {

/// The file that holds a CRuby: libruby, or a program that has it linked in.
class Binary {
public:
    /// Null if `module` is none.
    static std::shared_ptr<Binary> of(const std::shared_ptr<tracking::Module>& module);

    const std::shared_ptr<tracking::Module>& module() const { return module_; }
    const std::string& version() const { return version_; }
    /// It lacks the layout and the bias.
    Image& image() { return image_; }

    /// How to leave code that a JIT has made, which has no unwind info.
    unwind::Recipe leave_jit_code(const tracking::AddressSpace& space, unwind::Frame frame);

private:
    static std::optional<CollectorFields> read_collector(Bytes during_gc, Bytes gc_count);
    /// Whether `address` follows a call of JIT code.
    bool is_return_from_jit(const tracking::AddressSpace& space, Address address);

    std::shared_ptr<tracking::Module> module_;
    std::string version_;
    Image image_;
    HashMap<Address, bool> follows_indirect_call_;
};

/// The walker's ModuleSet for a process that runs `binary`. It notes each frame that is left.
class NativeTrail {
public:
    NativeTrail(const tracking::AddressSpace& space, Binary& binary)
        : space_(space), binary_(binary) {}

    unwind::Recipe find(Address address, bool interrupted) const {
        return space_.find(address, interrupted);
    }
    uint64_t version() const { return space_.version(); }
    void before_step(Address address, const unwind::Frame& frame, unwind::Recipe& recipe);

    /// Root first.
    std::vector<NativeFrame> finish();

private:
    const tracking::AddressSpace& space_;
    Binary& binary_;
    std::vector<NativeFrame> frames_;
};

}  // namespace sonde::ruby
