#pragma once

#include "base/json_writer.hpp"
#include "debuginfo/source_roots.hpp"
#include "debuginfo/symbolizer.hpp"
#include "formats/firefox/json_tree.hpp"

namespace sonde::serve {

/// What the Firefox Profiler asks of a symbol server. It answers only for the libraries of one
/// profile: from the names that the profile has, and beyond those from their files. Each function
/// writes the members of the answer's object.
class SymbolApi {
public:
    static constexpr size_t kMaxAddresses = 1'000'000;
    static constexpr uint64_t kMaxCodeSize = kMiB;

    SymbolApi(const profile::Profile& profile, const debuginfo::Options& options,
              const debuginfo::SourceRoots& roots)
        : profile_(profile), roots_(roots), finder_(options, quiet_) {}

    Result<> symbolicate(const formats::Json& request, JsonWriter& json);
    Result<> source(const formats::Json& request, JsonWriter& json);
    Result<> assembly(const formats::Json& request, JsonWriter& json);

private:
    /// kNone if the profile has none.
    Index library_named(std::string_view debug_name, std::string_view id) const;
    Result<Index> library_of(const formats::Json& request) const;
    profile::SymbolSet look_up(Index library, std::span<const uint64_t> addresses);
    void write_job(const formats::Json& job, JsonWriter& json);

    const profile::Profile& profile_;
    const debuginfo::SourceRoots& roots_;
    Feedback quiet_;
    debuginfo::Finder finder_;
};

}  // namespace sonde::serve
