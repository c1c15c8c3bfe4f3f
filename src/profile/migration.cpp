#include "profile/migration.hpp"

namespace sonde::profile {
namespace {

journal::EngineId engine_in_title(std::string_view title) {
    using enum journal::EngineId;
    // "perf.data" must be tried before "perf".
    constexpr std::array<std::pair<std::string_view, journal::EngineId>, 6> kTitles{
        {{"perf.data", kPerfRecord},
         {"perf", kPerf},
         {"signal", kSignal},
         {"timer", kTimer},
         {"suspend", kSuspend},
         {"ETW", kEtw}}};
    for (auto [start, engine] : kTitles) {
        if (title.starts_with(start)) return engine;
    }
    return kUnknown;
}

/// The cut that a function named "[cut: TEXT]" stands for.
std::optional<Cut> cut_in_name(std::string_view name) {
    constexpr std::string_view kStart = "[cut: ";
    if (Cut kernel = Cut::of(journal::WalkEnd::kInKernel); name == kernel.function_name())
        return kernel;
    if (!name.starts_with(kStart) || !name.ends_with(']')) return std::nullopt;
    Cut cut{.text = std::string(name.substr(kStart.size(), name.size() - kStart.size() - 1))};
    if (cut.text == describe(journal::WalkEnd::kUnknown)) return cut;
    for (uint8_t cause = 0; cause < raw(journal::WalkEnd::kUnknown); cause++) {
        if (cut.text == describe(journal::WalkEnd{cause})) cut.cause = journal::WalkEnd{cause};
    }
    return cut;
}

}  // namespace

std::optional<std::string_view> module_in_address(std::string_view name) {
    size_t at = name.rfind("0x");
    if (at == std::string_view::npos || (at != 0 && name[at - 1] != '+') ||
        !parse_number(name.substr(at + 2), 16))
        return std::nullopt;
    return name.substr(0, at == 0 ? 0 : at - 1);
}

journal::Method migrate_method(std::string_view title) {
    journal::Method method;
    // A recording whose engine changed has a title for each, with semicolons between them.
    while (!title.empty()) {
        std::string_view part = trimmed(take_until(title, ';'));
        method = prevailing(method,
                            {.engine = engine_in_title(part),
                             .has_fixed_period = part.find(", period ") != std::string_view::npos,
                             .samples_one_mode = part.ends_with(" only")});
    }
    return method;
}

void migrate_text(Profile& profile) {
    // A file that states its method lists its cuts too.
    if (profile.recording.method.engine == journal::EngineId::kUnknown) {
        profile.recording.method = migrate_method(profile.recording.engine);
        for (Index function = 0; function < profile.functions.size(); function++) {
            if (auto cut = cut_in_name(profile.function_name(function)))
                profile.cuts.try_emplace(function, *std::move(cut));
        }
    }
    if (!profile.lacks_symbols) return;
    for (Frame& frame : profile.frames)
        frame.is_unnamed = module_in_address(profile.function_name(frame.function)).has_value();
}

}  // namespace sonde::profile
