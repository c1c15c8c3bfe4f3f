#pragma once

#include "runtimes/python/interleave.hpp"

namespace sonde::runtimes::python {

/// What the file that holds a Python says of it. That is libpython, or a program that has it linked
/// in.
struct Image {
    /// As PY_VERSION_HEX; 0 for one that is older than 3.9.
    uint32_t version = 0;
    /// Where _PyRuntime is, and its first bytes.
    ImageAddress runtime{};
    Buffer table;
    /// Its addresses are those of the image, and it lacks the mode.
    Interleaver::Options interleaving;

    /// Nothing if `module` holds no Python.
    static std::optional<Image> of(const tracking::Module& module);
};

/// Fails for a layout that is not known.
Result<std::shared_ptr<RuntimeBinary>> make_binary(Image image, Mode mode);

}  // namespace sonde::runtimes::python
