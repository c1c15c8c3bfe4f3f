#pragma once

#include "object/elf/elf.hpp"

namespace sonde::object {

/// What a 64-bit binary tells the loader about itself and the libraries that it needs.
struct LoaderInfo {
    /// It is a program and not a library.
    bool is_program = false;
    /// The name by which others need it; empty if that is its file's name.
    std::string name;
    std::vector<std::string> needed;
};

LoaderInfo read_loader_info(const Elf& elf);

}  // namespace sonde::object
