// The calls of sonde.h that concern only the calling thread. None takes a lock.
#include <cerrno>
#include <cstring>

#include "in_process/signals/stub_link.hpp"
#include "in_process/state/label_clock.hpp"
#include "in_process/state/threads.hpp"
#include "lib/core/engines.hpp"
#include "lib/core/host/host.hpp"
#include "lib/core/markers.hpp"
#include "lib/core/status.hpp"

namespace sonde::lib {
namespace {

using in_process::mine;

SONDE_THREAD_LOCAL const char* last_error = "";
/// Small, since a library that is loaded late has little space for thread-local variables.
SONDE_THREAD_LOCAL std::array<char, 320> last_message{};

size_t copy_labels_for_stub(char* buffer) noexcept {
    using in_process::ThreadLabels;
    const in_process::ThreadSlot* slot = mine(in_process::current_slot);
    if (slot == nullptr) return 0;
    return slot->labels
        .read(ThreadLabels::kPresent, *reinterpret_cast<ThreadLabels::Packed*>(buffer))
        .value_or("")
        .size();
}

}  // namespace

sonde_status report(sonde_status status, const char* literal) noexcept {
    mine(last_error) = literal;
    return status;
}

sonde_status report(const Error& error) noexcept {
    // A long path is in the middle, and the cause at the end.
    constexpr std::string_view kGap = "...";
    constexpr size_t kHalf = (last_message.size() - kGap.size() - 1) / 2;
    std::string_view message = error.message;
    char* end = mine(last_message).data();
    if (message.size() >= last_message.size()) {
        end += message.copy(end, kHalf);
        end += kGap.copy(end, kGap.size());
        message.remove_prefix(message.size() - kHalf);
    }
    end[message.copy(end, message.size())] = '\0';
    return report(static_cast<sonde_status>(error.code), mine(last_message).data());
}

}  // namespace sonde::lib

using namespace sonde;
using namespace sonde::lib;
using namespace sonde::in_process;

static_assert(SONDE_LABEL_VALUE_SIZE == ThreadLabels::kMaxValueSize + 1);

[[gnu::noinline]] static sonde_status set_label_slowly(const char* key, const char* value) {
    ThreadSlot* slot = mine(current_slot);
    if (slot == nullptr) {
        host::Uninterrupted uninterrupted;
        slot = claim_slot();
        if (const auto* stub = in_process::stub_link())
            stub->read_labels_with(copy_labels_for_stub);
    }
    if (slot == nullptr) return report(SONDE_ERROR_MEMORY, "no memory");
    switch (slot->labels.set(key, value, LabelClock::stamp())) {
        case ThreadLabels::Outcome::kSet: return SONDE_OK;
        case ThreadLabels::Outcome::kBadKey:
            return report(SONDE_ERROR_ARGUMENT, "a label's key has 1 to 63 bytes, and no '='");
        case ThreadLabels::Outcome::kLongValue:
            return report(SONDE_ERROR_LIMIT, "a label's value has at most 255 bytes");
        default: return report(SONDE_ERROR_LIMIT, "a thread can use at most 16 keys for labels");
    }
}

sonde_status sonde_set_label(const char* key, const char* value) {
    ThreadSlot* slot = mine(current_slot);
    if (slot != nullptr && slot->labels.set_quickly(key, value, LabelClock::stamp())) [[likely]]
        return SONDE_OK;
    return set_label_slowly(key, value);
}

void sonde_clear_labels() {
    if (ThreadSlot* slot = mine(current_slot)) slot->labels.clear(LabelClock::stamp());
}

void sonde_get_label(const char* key, char value[SONDE_LABEL_VALUE_SIZE]) {
    const ThreadSlot* slot = mine(current_slot);
    if (value != nullptr)
        value[slot != nullptr && key != nullptr ? slot->labels.get(key, value) : 0] = '\0';
}

uint64_t sonde_now() { return static_cast<uint64_t>(monotonic_now()); }

sonde_status sonde_mark(const char* name, const char* text, uint64_t start) {
    if (name == nullptr || *name == '\0')
        return report(SONDE_ERROR_ARGUMENT, "a marker needs a name");
    std::string_view title(name, strnlen(name, kMaxMarkerName + 1));
    std::string_view detail =
        text != nullptr ? std::string_view(text, strnlen(text, kMaxMarkerText + 1)) : "";
    if (title.size() > kMaxMarkerName || detail.size() > kMaxMarkerText)
        return report(SONDE_ERROR_LIMIT,
                      "a marker's name has at most 255 bytes, and its text 1,023");
    Nanoseconds now = monotonic_now();
    if (start > static_cast<uint64_t>(now))
        return report(SONDE_ERROR_ARGUMENT,
                      "a marker starts in the future. Take its start from sonde_now()");
    int saved = errno;
    Nanoseconds begin = start != 0 ? static_cast<Nanoseconds>(start) : now;
    Nanoseconds end = start != 0 ? now : 0;
    if (const auto* stub = in_process::stub_link()) stub->mark(title, detail, begin, end);
    bool is_kept = post_marker(title, detail, begin, end);
    errno = saved;
    return is_kept ? SONDE_OK
                   : report(SONDE_ERROR_LIMIT,
                            "markers come too fast; at most 10,000 a second are kept");
}

sonde_status sonde_register_thread() {
    int saved = errno;
    bool is_registered = lib::register_thread();
    errno = saved;
    return is_registered
               ? SONDE_OK
               : report(SONDE_ERROR_MEMORY, "cannot give the thread a stack for signal handlers");
}

const char* sonde_last_error() { return mine(last_error); }
