#pragma once

#include "object/elf/go_table.hpp"
#include "unwind/code_reader.hpp"
#include "unwind/rule.hpp"

namespace sonde::unwind::go {

/// How to leave the Go code at the site; nothing if it is not Go's. Signal-safe if the reader is.
std::optional<Recipe> find_recipe(const object::GoTable& table, journal::Cpu cpu,
                                  const Site& site) noexcept;

/// A chain of frame pointers lacks the caller of a function that keeps no frame. Given an address
/// in such a `callee` and the `next` address of the chain, this finds the one between them, if the
/// direct calls on x86-64 leave no doubt about its function.
std::optional<ImageAddress> find_skipped_caller(const object::GoTable& table,
                                                const CodeReader& code, ImageAddress callee,
                                                ImageAddress next);

}  // namespace sonde::unwind::go
