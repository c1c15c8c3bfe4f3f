#include "symbols/demangle.hpp"

#ifdef SONDE_WITH_LLVM
#include <llvm/Demangle/Demangle.h>

#include <memory>
#endif

namespace sonde::symbols {

std::string demangle(std::string_view name) {
    std::string plain = names::demangle(name);
#ifdef SONDE_WITH_LLVM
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
