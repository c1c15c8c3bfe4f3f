#pragma once

#include <map>

#include "engines/stub/protocol.hpp"
#include "trace/tracker.hpp"

namespace sonde::engines::stub {

/// Keeps a process's mappings in step with what its stub reports.
class LoadedCode {
public:
    void add(const CodeRecord& code, Bytes rest);
    /// Applies what has been added since the last call.
    void finish(const CodeEndRecord& end, trace::Moment moment, trace::Tracker& tracker);
    /// Adds what only the system knows of: a JIT compiler's code and files, and libraries that the
    /// stub has not heard of. Returns whether there was any new code.
    static bool scan(trace::Moment moment, trace::Tracker& tracker,
                     const std::function<bool()>& is_still_current);

private:
    /// By their addresses, with the paths that the loader knows.
    std::map<Address, trace::MappedFile> known_;
    std::vector<trace::MappedFile> added_;
};

}  // namespace sonde::engines::stub
