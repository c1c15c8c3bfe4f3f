#pragma once

#include "app/top/figures/history.hpp"
#include "app/top/figures/short_name_cache.hpp"
#include "app/top/figures/tables.hpp"

namespace sonde::top {

/// Which samples count. The key that saves writes exactly these.
struct Scope {
    Range range = Range::kRecent;
    /// The key of a thread or a process; empty for all.
    std::string task;
    bool hides_idle = false;

    bool operator==(const Scope&) const = default;
};

enum class Table : uint8_t { kFunctions, kThreads, kProcesses };

/// What the user wants to see of those samples.
struct Question {
    Scope scope;
    Index metric = 0;
    Table table = Table::kFunctions;
    /// If there are any, the table of functions lists callers. See `list_callers`.
    std::vector<std::string> path;

    bool operator==(const Question&) const = default;
};

struct Answer {
    /// The metric's total over the scope.
    int64_t total = 0;
    /// As `formats::summarize` gives it.
    std::vector<std::string> summary;
    /// In any order.
    std::vector<Row> rows;
};

/// Answers questions from the history, or from how it stood when it was paused. It computes only
/// what has changed since the last question.
class Figures {
public:
    explicit Figures(Nanoseconds window) : history_(window) {}

    void add(Stretch period);
    /// Forgets all periods, and ends a pause.
    void clear();
    void toggle_pause();
    bool is_paused() const { return !paused_.empty(); }
    bool is_empty() const { return history_.is_empty(); }

    // These need a period. Their results last until the next call of any method.
    profile::Profile& profile_of(const Scope& scope);
    const Answer& answer(const Question& question);

private:
    void forget_answers();

    History history_;
    /// By Range.
    std::vector<Stretch> paused_;
    std::optional<Scope> scope_;
    Stretch scoped_;
    std::vector<std::string> short_names_;
    ShortNameCache name_cache_;
    std::optional<Question> question_;
    Answer answer_;
};

}  // namespace sonde::top
