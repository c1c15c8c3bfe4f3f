#include "perf/pmu.hpp"

#include <algorithm>
#include <charconv>

#include "perf/diagnosis.hpp"
#include "perf/words.hpp"

namespace sonde::perf {
namespace {

constexpr const char* kDevices = "/sys/bus/event_source/devices";

__u64* field_named(std::string_view name, perf_event_attr& attributes) {
    return name == "config"    ? &attributes.config
           : name == "config1" ? &attributes.config1
           : name == "config2" ? &attributes.config2
                               : nullptr;
}

}  // namespace

PmuEvent::PmuEvent(std::string_view pmu, Kernel& kernel) : pmu_(pmu), kernel_(kernel) {}

std::optional<std::string> PmuEvent::file_of(const std::string& pmu, const std::string& name,
                                             Kernel& kernel) {
    return kernel.setting((kDevices + ("/" + pmu) + "/" + name).c_str());
}

std::optional<std::string> PmuEvent::file(const std::string& name) const {
    return pmu_.empty() ? std::nullopt : file_of(pmu_, name, kernel_);
}

Result<Builder> PmuEvent::parse(std::string_view pmu, std::string_view terms, Kernel& kernel) {
    if (!is_plain_word(pmu)) return invalid("a PMU's name must come before the first slash");
    PmuEvent event(pmu, kernel);
    auto type = number_in(event.file("type").value_or(""));
    if (!type)
        return Error{"this machine has no PMU " + event.pmu_ + " in " + kDevices, 0,
                     Cause::kUnsupported};
    event.builder_.attributes_.type = static_cast<uint32_t>(*type);
    event.builder_.cpus_ = parse_ranges(event.file("cpumask").value_or(""));
    for (const CoreKind& kind : core_kinds(kernel)) {
        if (kind.pmu != pmu) continue;
        if (kind.cpus.empty())
            return Error{"no CPU of the kind " + kind.pmu + " is online", 0, Cause::kUnsupported};
        event.builder_.cpus_ = event.kind_.emplace(kind).cpus;
    }
    if (Result<> added = event.add_terms(terms, false); !added) return added.error();
    for (const std::string& term : event.open_terms_) {
        if (std::ranges::count(event.given_terms_, term) == 0)
            return invalid("it needs a value for " + term);
    }
    return event.builder_;
}

Result<Builder> PmuEvent::add_to(Builder event, std::string_view terms, Kernel& kernel) {
    PmuEvent general("", kernel);
    general.builder_ = std::move(event);
    if (Result<> added = general.add_terms(terms, false); !added) return added.error();
    return general.builder_;
}

std::vector<std::string> PmuEvent::all_pmus(Kernel& kernel) {
    std::vector<std::string> pmus;
    kernel.list(kDevices, pmus);
    std::ranges::sort(pmus);
    return pmus;
}

std::vector<std::string> PmuEvent::owners_of(std::string_view alias, Kernel& kernel) {
    std::vector<std::string> pmus = all_pmus(kernel);
    std::erase_if(pmus, [&](const std::string& pmu) {
        return !is_plain_word(alias) || !file_of(pmu, "events/" + std::string(alias), kernel);
    });
    return pmus;
}

/// For "cpu_atom/cycles/". False unless the unit is a core's, and `term` is such an event.
bool PmuEvent::choose_generic(const std::string& term) {
    bool is_core = pmu_ == "cpu" || file("cpus");
    auto event = is_core && !file("format/" + term) ? parse_generic(term) : std::nullopt;
    if (!event || event->attributes_.type == PERF_TYPE_SOFTWARE) return false;
    perf_event_attr own = kind_ ? kind_->own_version_of(event->attributes_) : event->attributes_;
    builder_.attributes_.type = own.type;
    builder_.attributes_.config = own.config;
    return true;
}

Result<> PmuEvent::add_terms(std::string_view terms, bool within_alias) {
    while (!terms.empty()) {
        std::string_view text = cut_at(terms, ',');
        bool has_value = text.find('=') != std::string_view::npos;
        std::string term(cut_at(text, '='));
        if (!is_plain_word(term)) return invalid("\"" + term + "\" is no term");
        auto alias = has_value || within_alias ? std::nullopt : file("events/" + term);
        if (!alias && !has_value && !within_alias && choose_generic(term)) continue;
        auto value = has_value ? number_in(text) : 1;
        Result<> added;
        if (alias) {
            added = add_alias(term, *alias);
        } else if (term == "name") {
            builder_.name_ = text;
        } else if (within_alias && text == "?") {
            open_terms_.push_back(term);
        } else if (value) {
            added = set(term, *value);
        } else {
            added = invalid(term + " takes a number, not \"" + std::string(text) + "\"");
        }
        if (!added) return added;
    }
    return {};
}

Result<> PmuEvent::add_alias(const std::string& alias, const std::string& terms) {
    builder_.unit_ = file("events/" + alias + ".unit").value_or("");
    std::string scale = file("events/" + alias + ".scale").value_or("");
    std::from_chars(scale.data(), scale.data() + scale.size(), builder_.scale_);
    return add_terms(terms, true);
}

Result<> PmuEvent::set(const std::string& term, uint64_t value) {
    given_terms_.push_back(term);
    if (term == "period" || term == "freq") {
        term == "period" ? builder_.period(value) : builder_.frequency(value);
        return {};
    }
    // Such as "config:0-7,32-35": the value's bits go to those places, lowest first.
    auto format = field_named(term, builder_.attributes_) != nullptr ? term + ":0-63"
                                                                     : file("format/" + term);
    if (!format && pmu_.empty()) return invalid("it takes period, freq and name, but not " + term);
    if (!format) {
        return invalid("the PMU " + pmu_ + " has no term or event " + term + ". See " + kDevices +
                       "/" + pmu_);
    }
    std::string_view rest = *format;
    __u64* field = field_named(cut_at(rest, ':'), builder_.attributes_);
    std::vector<int> bits = parse_ranges(rest);
    if (field == nullptr || bits.empty() || std::ranges::max(bits) >= 64)
        return Error{term + " has the format " + *format + ", which Sonde does not know", 0,
                     Cause::kUnsupported};
    for (int bit : bits) {
        *field = (*field & ~(uint64_t{1} << bit)) | (value & 1) << bit;
        value >>= 1;
    }
    if (value != 0) return invalid(term + " has only " + std::to_string(bits.size()) + " bits");
    return {};
}

}  // namespace sonde::perf
