// Hides the operators of libsonde-heap.so from the static linker. The file that defines them
// includes this.
//
// A link with -static-libstdc++ would otherwise take our operator new in place of the runtime's,
// and leave out the code that throws when it fails. The linker passes over a symbol whose version
// is not the default one. The loader still binds to it a call that asks for that version, and also
// a call that asks for none, if it is the library's first version. So all operators have
// libstdc++'s first version, and the later ones also have their own.
#pragma once

#include "lib/heap/functions.hpp"

#define SONDE_LATER_VERSION(name, version)                                                      \
    asm(".globl later" #name "\n.set later" #name ", " #name "\n.symver later" #name ", " #name \
        "@" version ", remove");
#define SONDE_ALIGNED_VERSIONS(single, array, form)    \
    SONDE_LATER_VERSION(single##form, "CXXABI_1.3.11") \
    SONDE_LATER_VERSION(array##form, "CXXABI_1.3.11")
SONDE_LATER_VERSION(_ZdlPvm, "CXXABI_1.3.9")
SONDE_LATER_VERSION(_ZdaPvm, "CXXABI_1.3.9")
SONDE_ALIGNED_VERSIONS(_Znwm, _Znam, St11align_val_t)
SONDE_ALIGNED_VERSIONS(_Znwm, _Znam, St11align_val_tRKSt9nothrow_t)
SONDE_ALIGNED_VERSIONS(_ZdlPv, _ZdaPv, St11align_val_t)
SONDE_ALIGNED_VERSIONS(_ZdlPv, _ZdaPv, mSt11align_val_t)
SONDE_ALIGNED_VERSIONS(_ZdlPv, _ZdaPv, St11align_val_tRKSt9nothrow_t)

#define SONDE_FIRST_VERSION(name, ...) asm(".symver " #name ", " #name "@GLIBCXX_3.4, remove");
SONDE_NEW_FUNCTIONS(SONDE_FIRST_VERSION)
SONDE_DELETE_FUNCTIONS(SONDE_FIRST_VERSION)
