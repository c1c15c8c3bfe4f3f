#include "app/top/saver.hpp"

#include "app/record/output/finish.hpp"

namespace sonde::top {

std::string Saver::start(profile::Profile* profile) {
    if (profile == nullptr) return "there is nothing to save yet";
    if (work_) return "the last profile is still being saved";
    // On Linux the work has a process, and so a copy of the profile, to itself.
    auto started = record::Background::compute([&](const auto& /*keeps_going*/) {
        Result<std::string> path = record::save_as_new_file(*profile, options_);
        return path ? "saved " + *path : "nothing was saved: " + path.error().message;
    });
    if (!started) return "nothing was saved: " + started.error().message;
    work_.emplace(*std::move(started));
    return "saving...";
}

std::optional<std::string> Saver::poll() {
    return work_ && work_->is_done() ? finish() : std::nullopt;
}

std::optional<std::string> Saver::finish() {
    if (!work_) return std::nullopt;
    Result<std::string> outcome = work_->finish();
    work_.reset();
    return outcome ? *outcome : "nothing was saved: " + outcome.error().message;
}

}  // namespace sonde::top
