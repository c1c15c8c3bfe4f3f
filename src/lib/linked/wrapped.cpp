// This file is a separate archive member in the static libraries, since it links only with the
// linker's --wrap.
#include "lib/interposers/functions.hpp"

namespace sonde::linked {

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming)
#define SONDE_DECLARE_REAL(name) decltype(::name) real_##name asm("__real_" #name);
SONDE_INTERPOSED(SONDE_DECLARE_REAL)
// initgroups is not wrapped, as it would bring NSS into a static link. The setgroups that it calls
// is.
asm(".weak __real_initgroups");

#define SONDE_LIST_REAL(name) real_##name,
extern "C" [[gnu::visibility("default")]] constinit const interposers::Next sonde_wrapped_functions{
    SONDE_INTERPOSED(SONDE_LIST_REAL)};
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)

}  // namespace sonde::linked
