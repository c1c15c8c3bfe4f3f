#include "lib/core/output/interim_names.hpp"

namespace sonde::lib {

void InterimNames::notice(const journal::Event& event) {
    if (const auto* module = std::get_if<journal::ModuleEvent>(&event)) {
        if (module->kind == journal::ModuleKind::kBinary) modules_.try_emplace(module->id, *module);
    } else if (const auto* frame = std::get_if<journal::FrameEvent>(&event)) {
        if (frame->kind == journal::FrameKind::kCode && modules_.contains(frame->module))
            unnamed_.push_back(*frame);
    }
}

std::function<void()> InterimNames::make_job(Names& names, std::vector<tracking::HeldFile> files) {
    profile::Builder builder;
    builder.write(journal::RecordingEvent{.interval = 1});
    for (const auto& [id, module] : modules_) builder.write(module);
    for (const journal::FrameEvent& frame : std::exchange(unnamed_, {})) builder.write(frame);
    auto question = builder.finish();
    asked_ = std::make_shared<profile::RawProfile>(question ? *std::move(question)
                                                            : profile::RawProfile());
    return [&names, asked = asked_, files = std::move(files)] {
        try {
            names.look_up(*asked, files, Names::Effort::kThrifty);
        } catch (const std::exception&) {
            asked->uses.clear();
        }
    };
}

bool InterimNames::write_answers(journal::EventSink& journal) {
    auto asked = std::exchange(asked_, nullptr);
    if (!asked) return false;
    for (const auto& use : asked->uses) {
        const profile::SymbolSet& set = *use.symbols;
        // An unreadable binary is not asked about again.
        for (uint64_t address :
             set.warnings.empty() ? std::span(use.addresses) : std::span<const uint64_t>()) {
            if (!set.entries.contains(address))
                unnamed_.push_back({journal::FrameKind::kCode, use.module, address});
        }
        if (set.entries.empty()) continue;
        // Its first declaration may have been dropped.
        journal.write(modules_.at(use.module));
        journal.write(journal::SymbolsEvent{use.module, set.encode(), true});
    }
    return true;
}

}  // namespace sonde::lib
