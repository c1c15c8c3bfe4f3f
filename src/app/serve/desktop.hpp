#pragma once

#include <optional>

#include "app/launch/guardian.hpp"

/// The person at the keyboard, and their browser.
namespace sonde::serve {

/// If a user has become root, by sudo, su, doas, pkexec or the like, becomes that user for good.
/// Otherwise it does nothing.
Result<> become_invoking_user();

/// Shows an address in $BROWSER, or else the desktop's browser. Every user can read a command line,
/// so the browser gets a private file that leads on to the address, which lasts as long as this.
class Browser {
public:
    Browser() = default;
    Browser(const Browser&) = delete;
    Browser& operator=(const Browser&) = delete;
    ~Browser();

    /// False if there is neither $BROWSER nor a display.
    static bool is_at_hand();
    /// `url` must need no escaping in HTML.
    Result<> open(const std::string& url);

private:
    std::string page_;
    /// Deletes the page if Sonde is killed.
    std::optional<launch::Guardian> guardian_;
};

}  // namespace sonde::serve
