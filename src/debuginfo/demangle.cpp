#include "debuginfo/demangle.hpp"

#ifdef SONDE_WITH_LLVM
#include <llvm/Demangle/Demangle.h>

#include <memory>

#include "symbols/expansion.hpp"
#endif

namespace sonde::debuginfo {

std::string demangle(std::string_view name) {
    std::string plain = symbols::demangle(name);
#ifdef SONDE_WITH_LLVM
    using Text = std::unique_ptr<char, decltype(&std::free)>;
    if (name.starts_with('?') && symbols::is_bounded_microsoft_name(name)) {
        constexpr auto kBrief = static_cast<llvm::MSDemangleFlags>(
            llvm::MSDF_NoAccessSpecifier | llvm::MSDF_NoCallingConvention |
            llvm::MSDF_NoReturnType | llvm::MSDF_NoMemberType);
        Text text(llvm::microsoftDemangle(name, nullptr, nullptr, kBrief), std::free);
        return text ? symbols::shortened(text.get()) : plain;
    }
    if (plain != symbols::shortened(std::string(name))) return plain;
    if (symbols::is_bounded_rust_name(name)) {
        Text text(llvm::rustDemangle(name.substr(0, name.find(".llvm."))), std::free);
        return text ? symbols::shortened(text.get()) : plain;
    }
    auto text = symbols::demangle_itanium(
        name, [](const std::string& symbol) { return llvm::itaniumDemangle(symbol); });
    if (text) return *std::move(text);
#endif
    return plain;
}

}  // namespace sonde::debuginfo
