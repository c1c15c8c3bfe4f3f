#pragma once

#include "lib/core/output/journal.hpp"
#include "lib/core/output/names.hpp"
#include "lib/core/settings.hpp"
#include "os/files/replacement.hpp"
#include "tracking/module.hpp"

namespace sonde::lib {

/// A period's samples up to some moment, which another thread can turn into a profile.
struct Period {
    std::shared_ptr<Journal> journal;
    /// The part of the journal that belongs to it, and the events that follow that.
    Journal::Content content;
    std::vector<journal::Event> tail;
    /// For names. They serve even if the files have been deleted or are out of reach by now.
    std::vector<tracking::HeldFile> files;
    Names* names = nullptr;

    Result<> write(const Encoding& encoding, Output& output) const;
    /// Writes the journal's output and removes the journal. If that fails, the journal stays.
    Result<> store(const Encoding& encoding, Durability durability) const;
    /// Appends the tail to the journal, which must have no other writer left.
    Result<> close_journal() const;
};

}  // namespace sonde::lib
