#include "lib/stub/environment.hpp"

#include <unistd.h>

#include "engines/stub/invitation.hpp"
#include "lib/stub/libraries.hpp"

namespace sonde::stub {
namespace {

constexpr std::string_view kSavedPreload = "SONDE_STUB_LD_PRELOAD=";

bool begins_with(const char* entry, std::string_view prefix) noexcept {
    return std::ranges::all_of(prefix, [&](char letter) { return *entry++ == letter; });
}

/// Returns the null that ends the array now, and sets `removed` to how many entries have gone.
char** remove_own_variables(char** variables, size_t& removed) noexcept {
    char* preload = find_variable(variables, kPreloadVariable);
    char* invitation = find_variable(variables, kInvitationVariable);
    char* saved = find_variable(variables, kSavedPreload);
    char** kept = variables;
    for (removed = 0; *variables != nullptr; variables++) {
        char* entry = *variables;
        if (entry == preload && saved != nullptr) {
            *kept++ = saved + kSavedPrefix.size();
        } else if (entry == preload || entry == invitation || entry == saved) {
            removed++;
        } else {
            *kept++ = entry;
        }
    }
    std::fill(kept, variables, nullptr);
    return kept;
}

}  // namespace

char* find_variable(char* const* variables, std::string_view prefix) noexcept {
    char* found = nullptr;
    for (; variables != nullptr && *variables != nullptr; variables++) {
        if (begins_with(*variables, prefix)) found = *variables;
    }
    return found;
}

std::string_view own_strings(char* const* variables) noexcept {
    const char* preload = find_variable(variables, kPreloadVariable);
    const char* invitation = find_variable(variables, kInvitationVariable);
    if (preload == nullptr || invitation != preload + std::strlen(preload) + 1 ||
        find_variable(variables, kSavedPreload) != nullptr)
        return {};
    return {preload, invitation + std::strlen(invitation) + 1};
}

bool take_invitation(char** variables, Invitation& invitation) noexcept {
    const char* entry = find_variable(variables, kInvitationVariable);
    if (entry == nullptr || !decode(entry + kInvitationVariable.size(), invitation)) return false;
    size_t removed = 0;
    // Another library can ask to be initialized first too, and may have made a copy.
    if (environ != nullptr && environ != variables) remove_own_variables(environ, removed);
    char** end = remove_own_variables(variables, removed);
    // Runtimes such as Go's expect the auxiliary vector right after the null. The two freed words
    // become an AT_IGNORE entry of that vector.
    if (removed == 2) end[1] = reinterpret_cast<char*>(AT_IGNORE);  // NOLINT(*-no-int-to-ptr)
    return true;
}

size_t size_of_variables(const char* own_preload) noexcept {
    constexpr size_t kSeparators = 4;
    return kPreloadVariable.size() + std::strlen(layout.stub) + kInvitationVariable.size() +
           sizeof(InvitationText) + kSavedPrefix.size() + kSeparators +
           (own_preload != nullptr ? 2 * std::strlen(own_preload) : 0);
}

StubVariables write_variables(const Invitation& invitation, const char* own_preload,
                              char* buffer) noexcept {
    constexpr std::string_view kEnd{"\0", 1};
    Text text({buffer, size_of_variables(own_preload)});
    auto next_entry = [&] { return buffer + text.add(kEnd).view().size(); };
    StubVariables variables{buffer};
    text.add(kPreloadVariable).add(layout.stub);
    if (own_preload != nullptr) {
        text.add(":").add(own_preload + kPreloadVariable.size());
        variables.saved = next_entry();
        text.add(kSavedPrefix).add(own_preload);
    }
    variables.invitation = next_entry();
    InvitationText encoded = encode(invitation);
    text.add(kInvitationVariable).add({encoded.data(), encoded.size()});
    return variables;
}

}  // namespace sonde::stub
