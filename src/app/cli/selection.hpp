#pragma once

#include "app/cli/pattern.hpp"
#include "journal/labels.hpp"
#include "profile/profile.hpp"

namespace sonde::cli {

/// The part of a profile that the options of `report` ask for.
class Selection {
public:
    struct Texts {
        std::vector<std::string> processes;
        std::vector<std::string> threads;
        std::string time_range;
        std::string allocated_in;
        std::vector<std::string> labels;
        std::vector<std::string> focus;
        std::vector<std::string> hide;
        std::vector<std::string> hide_paths;
        std::vector<std::string> waiters;
        bool hides_idle = false;
    };
    /// `texts` must outlive it.
    static Result<Selection> parse(const Texts& texts);

    /// Fails, and says why, if nothing would be left.
    Result<> apply(profile::Profile& profile) const;
    bool keeps_all_samples() const {
        return processes_.is_empty() && threads_.is_empty() && !time_range_ && !allocated_in_ &&
               labels_.empty() && focus_.is_empty() && waiters_.is_empty() && !hides_idle_;
    }

private:
    /// Any of them may match.
    struct Matcher {
        std::vector<uint32_t> ids;
        std::vector<Pattern> patterns;

        static Result<Matcher> parse(std::string_view option, std::span<const std::string> values,
                                     bool has_ids);
        bool is_empty() const { return ids.empty() && patterns.empty(); }
        Result<bool> matches(std::string_view name, uint32_t id = 0) const;
        Result<std::vector<bool>> mark_functions(const profile::Profile& profile) const;
        bool matches_a_short_name(const profile::Profile& profile) const;
        /// By their source files and libraries.
        Result<std::vector<bool>> mark_by_path(const profile::Profile& profile) const;
    };
    Result<> select_threads(profile::Profile& profile) const;
    Result<> select_waiters(profile::Profile& profile) const;

    /// Each option as it was given.
    std::vector<std::string> options_;
    Matcher processes_;
    Matcher threads_;
    std::optional<std::pair<Nanoseconds, Nanoseconds>> time_range_;
    std::optional<std::pair<Nanoseconds, Nanoseconds>> allocated_in_;
    std::vector<journal::Label> labels_;
    Matcher focus_;
    Matcher hide_;
    Matcher hide_paths_;
    Matcher waiters_;
    bool hides_idle_ = false;
};

}  // namespace sonde::cli
