#pragma once

#include "formats/catalog/catalog.hpp"

namespace sonde::session {

/// What the ending of an output's name asks for.
struct Encoding {
    /// Null for a journal.
    const formats::Format* format = nullptr;
    /// Such as ".pb.gz".
    std::string ending;

    /// Fails unless `path` has the ending of a journal or of one of `formats`.
    static Result<Encoding> of(std::string_view path, std::span<const formats::Format> formats);

    bool is_journal() const { return format == nullptr; }
    /// `path`, which has the ending, without it.
    std::string_view stem_of(std::string_view path) const {
        return path.substr(0, path.size() - ending.size());
    }
    /// Writes `profile` in this format. Must not be called if `is_journal`.
    Result<> write(const profile::Profile& profile, Output& output) const;
};

}  // namespace sonde::session
