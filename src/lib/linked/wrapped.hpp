#pragma once

#include "lib/interposers/functions.hpp"

/// libc's functions in a program whose link has wrapped them. Only the flags of such a link bring
/// the definition in.
extern "C" [[gnu::weak,
             gnu::visibility("default")]] const sonde::interposers::Next sonde_wrapped_functions;
