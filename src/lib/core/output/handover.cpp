#include "lib/core/output/handover.hpp"

#include "journal/journal.hpp"

namespace sonde::lib {
namespace {

/// A session assigns ids from 0 upwards, so replayed threads and modules get ids from the top down.
class Renumberer final : public journal::EventSink {
public:
    explicit Renumberer(journal::EventSink& next) : next_(next) {}

    void write(const journal::Event& given) override {
        if (std::holds_alternative<journal::EndEvent>(given)) return;
        journal::Event event = given;
        std::visit([this](auto& typed) { change(typed); }, event);
        next_.write(event);
    }

    const journal::UsageEvent& last_usage() const { return last_usage_; }

private:
    using Numbers = HashMap<uint32_t, uint32_t>;

    static void renumber(Numbers& numbers, uint32_t& id) {
        id = numbers.try_emplace(id, kNone - 1 - numbers.size()).first->second;
    }

    void change(journal::ThreadEvent& event) { renumber(threads_, event.id); }
    void change(journal::ModuleEvent& event) { renumber(modules_, event.id); }
    void change(journal::UsageEvent& event) { last_usage_ = event; }
    void change(journal::FrameEvent& event) {
        if (event.kind == journal::FrameKind::kCode) renumber(modules_, event.module);
    }
    void change(journal::SymbolsEvent& event) {
        renumber(modules_, event.module);
        // Later samples add addresses.
        event.is_interim = true;
    }
    void change(auto& event) {
        if constexpr (requires { event.thread; }) renumber(threads_, event.thread);
    }

    journal::EventSink& next_;
    Numbers threads_;
    Numbers modules_;
    journal::UsageEvent last_usage_;
};

}  // namespace

Result<journal::UsageEvent> Handover::replay(journal::EventSink& sink) const {
    Renumberer renumberer(sink);
    MemoryInput input(journal);
    if (!journal.empty()) SONDE_TRY(journal::read_journal(input, renumberer));
    return renumberer.last_usage();
}

}  // namespace sonde::lib
