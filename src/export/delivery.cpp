#include "export/delivery.hpp"

#include <cerrno>

#include "os/files/paths.hpp"

namespace sonde::exporter {

bool Delivery::push_files(std::span<const std::string> paths, const Load& load,
                          Nanoseconds patience) {
    std::vector<std::pair<std::string, std::vector<std::string>>> spooled;
    bool is_stuck = false;
    auto send_all = [&] {
        is_stuck = is_stuck || !sender_.finish(clock_.now() + patience, keeps_going_);
    };
    for (size_t i = 0; i < paths.size() && keeps_going_(); i++) {
        auto parts = split_file(paths[i], load, options_);
        auto names = parts ? spool_.add(*parts, {.awaits = true}) : parts.error();
        if (!names && parts && names.error().code == ENOSPC) {
            send_all();
            names = spool_.add(*parts, {.awaits = true});
        }
        if (names) {
            sender_.insist_on_dates(*names);
            spooled.emplace_back(paths[i], *std::move(names));
            send_all();
        } else {
            feedback_.note(format("{} is not pushed: {}", paths[i], names.error().message));
        }
    }
    if (paths.empty()) {
        send_all();
        feedback_.note(format("pushed {} from {}", counted(sender_.accepted_count(), "part"),
                              spool_.folder()));
    }
    size_t accepted = 0;
    for (const auto& [path, names] : spooled) {
        if (!std::ranges::all_of(
                names, [&](const auto& name) { return spool_.awaited().was_accepted(name); }))
            continue;
        accepted++;
        if (is_same_file(path, join_path(spool_.refused_folder(), base_name(path))))
            remove_file(path);
        feedback_.note(names.empty() ? format("{} has no samples", path)
                                     : format("pushed {}", path));
    }
    for (const auto& [path, names] : spooled) {
        for (const std::string& name : names) spool_.awaited().forget(name);
    }
    sender_.report_rest();
    return paths.empty() ? !is_stuck && sender_.refused_count() == 0 : accepted == paths.size();
}

void Delivery::watch(Watch::Source source) {
    feedback_.note(format("pushing the profiles in {}. Ctrl-C stops", source.folder));
    Watch watch(std::move(source), options_, spool_, clock_, feedback_);
    for (Nanoseconds next_poll = 0; keeps_going_();) {
        if (clock_.now() >= next_poll) {
            watch.poll(clock_.now() + kSecond);
            next_poll = clock_.now() + kSecond;
        }
        Nanoseconds next = std::min(sender_.send(INT64_MAX, keeps_going_), next_poll);
        wait_(std::max<Nanoseconds>(next - clock_.now(), 0));
    }
    // A sidecar is stopped just after its program has written the last file.
    Nanoseconds deadline = clock_.now() + Sender::kLastChance;
    watch.poll(deadline);
    watch.poll(deadline);
    if (sender_.finish(deadline, [] { return true; })) watch.poll(0);
    sender_.report_rest();
}

}  // namespace sonde::exporter
