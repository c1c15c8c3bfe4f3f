#include "debuginfo/servers/nt_symbol_path.hpp"

namespace sonde::debuginfo {

void add_nt_symbol_path(std::string_view value, Options& options) {
    // Its entries read FOLDER, cache*FOLDER, srv*[STORE*]...STORE or symsrv*DLL*[STORE*]...STORE.
    std::string cache;
    while (!value.empty()) {
        std::string_view entry = trimmed(take_until(value, ';'));
        std::string kind =
            entry.find('*') != std::string_view::npos ? to_upper(take_until(entry, '*')) : "";
        if (kind == "SYMSRV") take_until(entry, '*');
        while (!entry.empty()) {
            std::string place(take_until(entry, '*'));
            if (std::string upper = to_upper(place);
                upper.starts_with("HTTP://") || upper.starts_with("HTTPS://")) {
                options.windows.urls.push_back(place);
            } else if (!place.empty()) {
                if (cache.empty() && (kind == "CACHE" || !entry.empty())) cache = place;
                options.windows_stores.push_back(place);
            }
        }
    }
    if (options.windows.cache.empty()) options.windows.cache = cache;
}

}  // namespace sonde::debuginfo
