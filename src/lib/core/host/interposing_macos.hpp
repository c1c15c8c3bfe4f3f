#pragma once

/// Has dyld send all other images' calls of `theirs` to `ours`, if this library is loaded with the
/// program. Its own calls still reach `theirs`. A function that this macOS lacks is passed over.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define SONDE_INTERPOSE(ours, theirs)                                       \
    [[gnu::used, gnu::section("__DATA,__interpose")]] static const struct { \
        decltype(&theirs) replacement;                                      \
        decltype(&theirs) original;                                         \
    } kInterposed_##theirs {                                                \
        ours, theirs                                                        \
    }
// NOLINTEND(bugprone-macro-parentheses)
