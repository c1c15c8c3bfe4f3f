#include "agent/handover.hpp"

#include "trace/journal.hpp"

namespace sonde::agent {
namespace {

/// A session numbers from the bottom up, so these events get numbers from the top down.
class Renumberer final : public trace::EventSink {
public:
    explicit Renumberer(trace::EventSink& next) : next_(next) {}

    void write(const trace::Event& given) override {
        if (std::holds_alternative<trace::EndEvent>(given)) return;
        trace::Event event = given;
        std::visit([this](auto& typed) { change(typed); }, event);
        next_.write(event);
    }

    const trace::UsageEvent& last_usage() const { return last_usage_; }

private:
    using Numbers = HashMap<uint32_t, uint32_t>;

    static void renumber(Numbers& numbers, uint32_t& id) {
        id = numbers.try_emplace(id, kNone - 1 - numbers.size()).first->second;
    }

    void change(trace::ThreadEvent& event) { renumber(threads_, event.id); }
    void change(trace::ModuleEvent& event) { renumber(modules_, event.id); }
    void change(trace::UsageEvent& event) { last_usage_ = event; }
    void change(trace::FrameEvent& event) {
        if (event.kind == trace::FrameKind::kCode) renumber(modules_, event.module);
    }
    void change(trace::SymbolsEvent& event) {
        renumber(modules_, event.module);
        // Later samples add addresses.
        event.is_interim = true;
    }
    void change(auto& event) {
        if constexpr (requires { event.thread; }) renumber(threads_, event.thread);
    }

    trace::EventSink& next_;
    Numbers threads_;
    Numbers modules_;
    trace::UsageEvent last_usage_;
};

}  // namespace

Result<trace::UsageEvent> Handover::replay(trace::EventSink& sink) const {
    Renumberer renumberer(sink);
    MemoryInput input(journal);
    if (!journal.empty()) SONDE_TRY(trace::read_journal(input, renumberer));
    return renumberer.last_usage();
}

}  // namespace sonde::agent
