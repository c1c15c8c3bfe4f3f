#include "app/serve/desktop.hpp"
#include "os/environment.hpp"
#include "os/process/process_windows.hpp"

// It needs windows.h first.
#include <shellapi.h>

namespace sonde::serve {

using namespace windows;

// Only the helper is ever elevated on a user's behalf.
Result<> become_invoking_user() { return {}; }

Browser::~Browser() = default;

bool Browser::is_at_hand() { return environment_variable("SSH_CONNECTION").empty(); }

// Other users cannot read our command lines here, so it needs no file.
Result<> Browser::open(const std::string& url) {
    std::string chosen = environment_variable("BROWSER");
    std::wstring file = wide(chosen.empty() ? url : chosen);
    std::wstring parameters = wide(chosen.empty() ? "" : url);
    SHELLEXECUTEINFOW request{.cbSize = sizeof request,
                              .fMask = SEE_MASK_NOASYNC | SEE_MASK_FLAG_NO_UI,
                              .lpFile = file.c_str(),
                              .lpParameters = parameters.c_str(),
                              .nShow = SW_SHOWNORMAL};
    auto* execute = SONDE_SYSTEM_FUNCTION(L"shell32.dll", ShellExecuteExW);
    if (execute != nullptr && execute(&request) != 0) return {};
    return failed("start", chosen.empty() ? "the browser" : chosen);
}

}  // namespace sonde::serve
