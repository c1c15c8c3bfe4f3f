#pragma once

#include <map>

#include "engines/stub/protocol.hpp"
#include "tracking/tracker.hpp"

namespace sonde::engines::stub {

/// Keeps a process's mappings in step with what its stub reports.
class LoadedCode {
public:
    void add(const CodeRecord& code, Bytes rest);
    /// Applies what has been added since the last call.
    void finish(const CodeEndRecord& end, tracking::Moment moment, tracking::Tracker& tracker);
    /// Adds the mappings that only /proc shows: a JIT compiler's code and files, and libraries that
    /// the stub has not reported. Returns whether there was any new code.
    static bool scan(tracking::Moment moment, tracking::Tracker& tracker,
                     const std::function<bool()>& is_still_current);

private:
    /// By their addresses, with the paths that the loader knows.
    std::map<Address, tracking::MappedFile> known_;
    std::vector<tracking::MappedFile> added_;
};

}  // namespace sonde::engines::stub
