#include "app/stat/stat.hpp"

namespace sonde::stat {
namespace {

/// The names in "{a,b}:u", each with the group's modifiers; or the one name that `text` is.
Result<std::vector<std::string>> members_of(const std::string& text) {
    if (!text.starts_with('{')) return std::vector{text};
    size_t end = text.find('}');
    if (end == std::string::npos || (end + 1 < text.size() && text[end + 1] != ':'))
        return fail("a group reads {{NAME,NAME}} or {{NAME,NAME}}:MODIFIERS, unlike \"{}\"", text);
    std::vector<std::string> names = perf::split_names(std::string_view(text).substr(1, end - 1));
    for (std::string& name : names) name += text.substr(end + 1);
    return names;
}

Result<EventGroup> parse_group(const std::string& text, perf::Kernel& kernel) {
    SONDE_ASSIGN(std::vector<std::string> names, members_of(text));
    EventGroup group;
    std::optional<Error> lack;
    std::string_view lacking;
    for (const std::string& name : names) {
        auto event = perf::Builder::named(name, kernel);
        if (!event && event.error().cause == Cause::kInvalid) return event.error();
        group.rows.push_back({event ? event->name() : name, event ? event->unit() : ""});
        if (event) {
            group.members.push_back(*std::move(event));
        } else {
            lack = event.error();
            lacking = name;
        }
    }
    if (lack) set_aside(group, *lack, lacking);
    return group;
}

}  // namespace

void set_aside(EventGroup& group, const Error& error, std::string_view failed) {
    group.members.clear();
    bool is_denied = error.cause == Cause::kParanoid || error.cause == Cause::kPermission;
    for (Row& row : group.rows) {
        row.status = is_denied ? Row::Status::kDenied : Row::Status::kUnsupported;
        row.lacks_kernel = false;
        // The reason is shown beside the row's name, which it need not repeat.
        row.reason = row.name == failed ? error.reason() : error.message;
    }
}

Result<std::vector<EventGroup>> parse_events(std::span<const std::string> lists,
                                             perf::Kernel& kernel) {
    std::vector<EventGroup> groups;
    size_t count = 0;
    for (const std::string& list : lists) {
        for (const std::string& text : perf::split_names(list)) {
            SONDE_ASSIGN(groups.emplace_back(), parse_group(text, kernel));
            count += groups.back().rows.size();
            if (count > kMaxEvents)
                return fail("stat counts at most {} events", with_commas(kMaxEvents));
        }
    }
    return groups;
}

}  // namespace sonde::stat
