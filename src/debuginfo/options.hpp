#pragma once

#include "tracking/module.hpp"

namespace sonde::debuginfo {

struct Options {
    /// One kind of symbol server.
    struct Servers {
        std::vector<std::string> urls;
        /// Empty for a folder in Sonde's own cache.
        std::string cache;
    };

    /// Searched for debug files before the system's folder.
    std::vector<std::string> symbol_folders;
    /// The program of a heap dump that does not identify it.
    std::string program;
    /// Binaries that the recorder kept open, which serve even if they have since been deleted.
    std::vector<tracking::HeldFile> held_files;
    std::vector<std::string> breakpad_folders;
    /// Searched only for Windows' files, and only by name, since they can be huge.
    std::vector<std::string> windows_stores;
    Servers debuginfod;
    Servers windows;
    Servers breakpad;
    /// How long a server may stay silent.
    double timeout_seconds = 30;

    /// Whether it names any place but the usual ones.
    bool names_places() const {
        return !symbol_folders.empty() || !breakpad_folders.empty() || !windows_stores.empty() ||
               !debuginfod.urls.empty() || !windows.urls.empty() || !breakpad.urls.empty() ||
               !debuginfod.cache.empty() || !windows.cache.empty() || !breakpad.cache.empty();
    }
};

}  // namespace sonde::debuginfo
