#include "journal/lasting_code.hpp"

namespace sonde::journal {
namespace {

/// The first that ends after `address`.
template <class Codes>
auto first_past(Codes& codes, Address address) {
    auto next = codes.upper_bound(address);
    if (next == codes.begin()) return next;
    auto earlier = std::prev(next);
    return address - earlier->first < earlier->second.size ? earlier : next;
}

}  // namespace

void LastingCode::write(const Event& event) {
    if (const auto* frame = std::get_if<FrameEvent>(&event)) {
        if (frame->kind == FrameKind::kCode && anonymous_.contains(frame->module))
            tell_of(frame->value);
    } else if (const auto* module = std::get_if<ModuleEvent>(&event)) {
        if (module->kind == ModuleKind::kAnonymous) anonymous_.insert(module->id);
    } else if (const auto* process = std::get_if<ProcessEvent>(&event)) {
        add(*process);
    } else if (const auto* code = std::get_if<CodeEvent>(&event)) {
        add(*code);
    } else if (std::holds_alternative<RecordingEvent>(event)) {
        anonymous_.clear();
    }
    sink_.write(event);
}

void LastingCode::add(const ProcessEvent& event) {
    if (event.end != 0) {
        processes_.erase(event.id);
    } else if (auto parent = processes_.find(event.forked_from); parent != processes_.end()) {
        const Process& from = parent->second;
        Process child{nullptr, from.own ? from.own : from.inherited,
                      from.own ? event.start : from.start};
        processes_.try_emplace(event.id, std::move(child));
    }
}

void LastingCode::add(CodeEvent code) {
    std::shared_ptr<Codes>& codes = processes_[code.process].own;
    if (!codes) codes = std::make_shared<Codes>();
    // What goes is told of first, since samples of it may be on their way.
    if (auto moved = codes->extract(std::exchange(code.moved_from, 0))) {
        tell(code.process, moved.mapped());
        code.name = std::move(moved.mapped().name);
        code.lines = std::move(moved.mapped().lines);
    }
    for (auto old = first_past(*codes, code.start);
         old != codes->end() && (old->first < code.start || old->first - code.start < code.size);
         old = codes->erase(old))
        tell(code.process, old->second);
    told_.insert({code.process, code.start});
    codes->insert_or_assign(Address{code.start}, std::move(code));
}

void LastingCode::tell(uint32_t process, const CodeEvent& code) {
    if (!told_.insert({process, code.start}).second) return;
    CodeEvent again = code;
    again.process = process;
    sink_.write(std::move(again));
}

void LastingCode::tell_of(Address address) {
    auto code_in = [&](const Codes* codes) -> const CodeEvent* {
        if (codes == nullptr) return nullptr;
        auto found = first_past(*codes, address);
        return found != codes->end() && found->first <= address ? &found->second : nullptr;
    };
    // A frame serves every process.
    for (const auto& [id, process] : processes_) {
        if (const CodeEvent* own = code_in(process.own.get())) {
            tell(id, *own);
        } else if (const CodeEvent* inherited = code_in(process.inherited.get())) {
            if (inherited->earliest <= process.start) tell(id, *inherited);
        }
    }
}

}  // namespace sonde::journal
