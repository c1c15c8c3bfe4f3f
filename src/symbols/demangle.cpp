#include "symbols/demangle.hpp"

#ifdef SONDE_WITH_LLVM
#include <llvm/Demangle/Demangle.h>

#include <memory>
#endif

namespace sonde::symbols {

std::string demangle(std::string_view name) {
    std::string plain = names::demangle(name);
#ifdef SONDE_WITH_LLVM
    // MSVC hashes any name that is longer.
    constexpr size_t kMaxWindowsName = 4096;
    if (name.starts_with('?') && name.size() <= kMaxWindowsName) {
        constexpr auto kBrief = static_cast<llvm::MSDemangleFlags>(
            llvm::MSDF_NoAccessSpecifier | llvm::MSDF_NoCallingConvention |
            llvm::MSDF_NoReturnType | llvm::MSDF_NoMemberType);
        std::unique_ptr<char, decltype(&std::free)> text(
            llvm::microsoftDemangle(name, nullptr, nullptr, kBrief), std::free);
        return text ? text.get() : plain;
    }
    if (plain != name || !names::is_mangled(name)) return plain;
    std::unique_ptr<char, decltype(&std::free)> text(
        name.starts_with("_R") ? llvm::rustDemangle(name.substr(0, name.find(".llvm.")))
                               : llvm::itaniumDemangle(name),
        std::free);
    if (text) return text.get();
#endif
    return plain;
}

}  // namespace sonde::symbols
