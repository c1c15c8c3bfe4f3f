#include "app/top/figures/figures.hpp"

#include "formats/text/text.hpp"
#include "profile/costs.hpp"
#include "profile/filter.hpp"
#include "profile/namesakes.hpp"

namespace sonde::top {

void Figures::add(Stretch period) {
    history_.add(std::move(period));
    if (!is_paused()) forget_answers();
}

void Figures::clear() {
    history_.clear();
    paused_.clear();
    forget_answers();
}

void Figures::toggle_pause() {
    if (is_paused()) {
        paused_.clear();
        forget_answers();
    } else if (!is_empty()) {
        for (Range range : {Range::kRecent, Range::kWholeRun})
            paused_.push_back(history_.sum_of(range));
    }
}

void Figures::forget_answers() {
    scope_.reset();
    question_.reset();
}

profile::Profile& Figures::profile_of(const Scope& scope) {
    if (scope_ == scope) return scoped_.profile;
    // First, so that there are never two of them in memory.
    scoped_ = {};
    scoped_ = is_paused() ? copy_of(paused_[raw(scope.range)]) : history_.sum_of(scope.range);
    if (!scope.task.empty()) keep_task(scoped_, scope.task);
    if (scope.hides_idle) drop_idle_waits(scoped_.profile);
    qualify_by_file(scoped_.profile);
    short_names_ = name_cache_.names_of(scoped_.profile);
    scope_ = scope;
    return scoped_.profile;
}

const Answer& Figures::answer(const Question& question) {
    const profile::Profile& profile = profile_of(question.scope);
    if (question_ == question) return answer_;
    Index metric = question.metric;
    answer_ = {.summary = formats::summarize(profile, metric)};
    for (const profile::Thread& thread : profile.threads)
        answer_.total += thread_weight(thread, metric);
    if (question.table == Table::kThreads) {
        answer_.rows = list_threads(scoped_, metric);
    } else if (question.table == Table::kProcesses) {
        answer_.rows = list_processes(scoped_, metric);
    } else {
        answer_.rows = question.path.empty()
                           ? list_functions(profile, short_names_, metric)
                           : list_callers(profile, short_names_, metric, question.path);
    }
    question_ = question;
    return answer_;
}

}  // namespace sonde::top
