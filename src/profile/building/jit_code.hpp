#pragma once

#include "base/hash_map.hpp"
#include "journal/events.hpp"

namespace sonde::profile {

struct RawProfile;

/// What JIT compilers have said about their code. An address can be one function and later another,
/// so each sample is named by its own time.
class JitCode {
public:
    /// Its process is an index into the profile's, and its times are the profile's.
    void add(journal::CodeEvent code) { codes_.push_back(std::move(code)); }
    void inherit(Index process, Index parent) {
        if (parent < process) parents_[process] = parent;
    }

    /// Moves the frames that have names to a library of their own. Where much is left without,
    /// warns how to get names.
    void apply(RawProfile& raw_profile);

private:
    friend class JitNamer;
    std::vector<journal::CodeEvent> codes_;
    HashMap<Index, Index> parents_;
};

}  // namespace sonde::profile
