#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>

#include "perf/diagnosis.hpp"
#include "perf/pmu.hpp"
#include "perf/words.hpp"
#include "sonde/perf/event.hpp"

/// perf's names for events, in both directions.
namespace sonde::perf {
namespace {

/// By the kernel's numbers. Each has its usual name first, and then any others.
using Names = std::span<const std::string_view>;
constexpr auto kHardware = std::to_array<std::string_view>(
    {"cycles cpu-cycles", "instructions", "cache-references", "cache-misses",
     "branches branch-instructions", "branch-misses", "bus-cycles",
     "stalled-cycles-frontend idle-cycles-frontend", "stalled-cycles-backend idle-cycles-backend",
     "ref-cycles"});
constexpr auto kSoftware = std::to_array<std::string_view>(
    {"cpu-clock", "task-clock", "page-faults faults", "context-switches cs",
     "cpu-migrations migrations", "minor-faults", "major-faults", "alignment-faults",
     "emulation-faults", "dummy", "bpf-output", "cgroup-switches"});
constexpr auto kCaches = std::to_array<std::string_view>(
    {"L1-dcache l1-d l1d L1-data", "L1-icache l1-i l1i L1-instruction", "LLC L2",
     "dTLB d-tlb Data-TLB", "iTLB i-tlb Instruction-TLB", "branch bpu btb bpc", "node"});
constexpr auto kOperations =
    std::to_array<std::string_view>({"load loads read", "store stores write",
                                     "prefetch prefetches speculative-read speculative-load"});
constexpr auto kResults =
    std::to_array<std::string_view>({"refs Reference ops access", "misses miss"});

/// The number of the name that `text` starts with, which is removed with the dash after it.
std::optional<uint64_t> take_name(std::string_view& text, Names table) {
    for (size_t number = 0; number < table.size(); number++) {
        for (std::string_view names = table[number]; !names.empty();) {
            std::string_view name = cut_at(names, ' ');
            bool goes_on = text.size() > name.size() + 1 && text[name.size()] == '-';
            if (!text.starts_with(name) || (text != name && !goes_on)) continue;
            text.remove_prefix(name.size() + (goes_on ? 1 : 0));
            return number;
        }
    }
    return std::nullopt;
}

/// "ADDRESS[/SIZE][:ACCESS]". What follows stays in `text`.
Result<Builder> parse_breakpoint(std::string_view& text) {
    std::string_view place = cut_at(text, ':');
    bool has_size = place.find('/') != std::string_view::npos;
    auto address = number_in(cut_at(place, '/'));
    auto size = has_size ? number_in(place) : 4;
    if (!address || !size) return invalid("a breakpoint reads mem:ADDRESS[/SIZE][:r, w, rw or x]");
    constexpr std::array<std::string_view, 4> kAccesses{"r", "w", "rw", "x"};
    std::string_view letters = text.substr(0, text.find(':'));
    const auto* access = std::ranges::find(kAccesses, letters == "wr" ? "rw" : letters);
    if (access == kAccesses.end()) return Builder::breakpoint(Access::kReadWrite, *address, *size);
    cut_at(text, ':');
    return Builder::breakpoint(static_cast<Access>(access - kAccesses.begin() + 1), *address,
                               *size);
}

Result<Builder> find_tracepoint(std::string_view system, std::string_view name, Kernel& kernel) {
    if (!is_plain_word(system) || !is_plain_word(name))
        return invalid("a tracepoint reads SYSTEM:NAME, without wildcards");
    bool is_denied = false;
    for (std::string root : {"/sys/kernel/tracing/events", "/sys/kernel/debug/tracing/events"}) {
        std::vector<std::string> systems;
        int status = kernel.list(root.c_str(), systems);
        is_denied = is_denied || (status == -EACCES && root.find("debug") == std::string::npos);
        if (status < 0) continue;
        std::string folder = root + "/" + std::string(system) + "/" + std::string(name);
        if (auto id = number_in(kernel.setting((folder + "/id").c_str()).value_or("")))
            return Builder::tracepoint(*id);
        if (kernel.list(folder.c_str(), systems) == -ENOENT)
            return Error{"there is no such event, and no such tracepoint in " + root, ENOENT,
                         Cause::kUnsupported};
        is_denied = true;
    }
    if (is_denied)
        return Error{"this user may not read the tracepoints in /sys/kernel/tracing. Run as root",
                     EACCES, Cause::kPermission};
    return Error{"tracepoints need tracefs. Try: sudo mount -t tracefs nodev /sys/kernel/tracing",
                 ENOENT, Cause::kUnsupported};
}

void find_highest_precision(perf_event_attr& attributes, Kernel& kernel) {
    Builder probe(attributes);
    probe.user_only().period(UINT32_MAX).attributes().disabled = true;
    for (probe.attributes().precise_ip = 3; probe.attributes().precise_ip > 0;
         probe.attributes().precise_ip--) {
        if (Event::open(probe.attributes(), {}, kernel)) break;
    }
    attributes.precise_ip = probe.attributes().precise_ip;
}

/// A group's may follow a member's own.
constexpr std::string_view kModifiers = "ukhIGHpPSDe:";

bool are_modifiers(std::string_view text) {
    return !text.empty() && text.find_first_not_of(kModifiers) == std::string_view::npos;
}

Result<> apply_modifiers(std::string_view text, perf_event_attr& attributes, Kernel& kernel) {
    auto precision = static_cast<uint64_t>(std::ranges::count(text, 'p'));
    if (!are_modifiers(text) || precision > 3)
        return invalid(
            "\"" + std::string(text) +
            "\" is no set of modifiers. They are u, k, h, I, G, H, p to ppp, P, S, D and e");
    auto has = [&](std::string_view any) {
        return text.find_first_of(any) != std::string_view::npos;
    };
    attributes.exclude_user = has("ukh") && !has("u");
    attributes.exclude_kernel = attributes.exclude_callchain_kernel = has("ukh") && !has("k");
    attributes.exclude_hv = has("ukh") && !has("h");
    attributes.exclude_host = has("G") && !has("H");
    attributes.exclude_guest = has("H") && !has("G");
    attributes.exclude_idle = has("I");
    attributes.pinned = has("D");
    attributes.exclusive = has("e");
    attributes.precise_ip = precision & 3;
    if (has("S")) attributes.sample_type |= PERF_SAMPLE_READ;
    if (has("P")) find_highest_precision(attributes, kernel);
    return {};
}

/// Leaves the modifiers in `text`.
Result<Builder> parse_event(std::string_view& text, Kernel& kernel) {
    if (text.starts_with("mem:")) return parse_breakpoint(text = text.substr(4));
    if (auto slashes = std::ranges::count(text, '/'); slashes != 0) {
        if (slashes != 2) return invalid("an event of a PMU reads PMU/TERM=VALUE,.../");
        std::string_view pmu = cut_at(text, '/');
        std::string_view terms = cut_at(text, '/');
        if (text.starts_with(':')) text.remove_prefix(1);
        if (!parse_generic(pmu) && pmu.find(':') == std::string_view::npos)
            return PmuEvent::parse(pmu, terms, kernel);
        Result<Builder> event = parse_event(pmu, kernel);
        if (event && !pmu.empty()) return invalid("modifiers follow the last slash");
        return event ? PmuEvent::add_to(*std::move(event), terms, kernel) : event;
    }
    std::string_view first = cut_at(text, ':');
    if (auto generic = parse_generic(first)) return *generic;
    if (!text.empty() && !are_modifiers(text))
        return find_tracepoint(first, cut_at(text, ':'), kernel);
    if (std::vector<std::string> pmus = PmuEvent::owners_of(first, kernel); !pmus.empty()) {
        // Each kind encodes it in its own way, and one of them would pass for the whole.
        if (pmus.size() > 1 && PmuEvent::file_of(pmus[0], "cpus", kernel))
            return invalid("each kind of core has its own. Name one, as in " + pmus[0] + "/" +
                           std::string(first) + "/");
        return PmuEvent::parse(pmus[0], first, kernel);
    }
    return invalid(
        "there is no such event. Some are cycles, instructions, cache-misses, task-clock and "
        "page-faults");
}

std::string hex(uint64_t number) {
    std::array<char, 16> digits{};
    return {digits.begin(), std::to_chars(digits.begin(), digits.end(), number, 16).ptr};
}

}  // namespace

std::optional<Builder> parse_generic(std::string_view name) {
    std::string_view rest = name;
    if (auto event = take_name(rest, kHardware); event && rest.empty())
        return Builder::hardware(static_cast<perf_hw_id>(*event));
    if (auto event = take_name(rest = name, kSoftware); event && rest.empty())
        return Builder::software(static_cast<perf_sw_ids>(*event));
    if (auto cache = take_name(rest = name, kCaches)) {
        auto operation = static_cast<perf_hw_cache_op_id>(take_name(rest, kOperations).value_or(0));
        auto result =
            static_cast<perf_hw_cache_op_result_id>(take_name(rest, kResults).value_or(0));
        if (rest.empty())
            return Builder::cache(static_cast<perf_hw_cache_id>(*cache), operation, result);
    }
    auto config = name.starts_with('r') ? number_in(name.substr(1), 16) : std::nullopt;
    return config ? std::optional(Builder::raw(*config)) : std::nullopt;
}

Result<Builder> Builder::named(std::string_view name, Kernel& kernel) {
    if (name.empty() || name.size() > kLongestName)
        return invalid("an event's name has from 1 to " + std::to_string(kLongestName) + " bytes");
    std::string_view rest = name;
    Result<Builder> builder = parse_event(rest, kernel);
    Result<> status = !builder       ? builder.error()
                      : rest.empty() ? Result<>()
                                     : apply_modifiers(rest, builder->attributes_, kernel);
    if (!status) return status.error().within("event \"" + std::string(name) + "\"");
    if (builder->name_.empty()) builder->name_ = name;
    return builder;
}

std::string Builder::name() const {
    if (!name_.empty()) return name_;
    auto usual = [](Names table, uint64_t number) {
        std::string_view names = number < table.size() ? table[number] : "";
        return std::string(cut_at(names, ' '));
    };
    // The upper half can name one kind of core.
    uint64_t config = attributes_.config;
    std::string name;
    switch (attributes_.type) {
        case PERF_TYPE_HARDWARE: name = usual(kHardware, config & UINT32_MAX); break;
        case PERF_TYPE_SOFTWARE: name = usual(kSoftware, config); break;
        case PERF_TYPE_RAW: return "r" + hex(config);
        case PERF_TYPE_TRACEPOINT: return "tracepoint/config=" + std::to_string(config) + "/";
        case PERF_TYPE_BREAKPOINT: return "mem:0x" + hex(attributes_.bp_addr);
        case PERF_TYPE_HW_CACHE: {
            std::string cache = usual(kCaches, config & 0xff);
            std::string operation = usual(kOperations, config >> 8 & 0xff);
            const char* ending = (config >> 16 & 0xff) != 0 ? "-misses"
                                 : operation == "prefetch"  ? "es"
                                                            : "s";
            if (!cache.empty() && !operation.empty()) name = cache + "-" + operation + ending;
            break;
        }
        default: break;
    }
    return !name.empty()
               ? name
               : "type" + std::to_string(attributes_.type) + "/config=0x" + hex(config) + "/";
}

std::vector<std::string> split_names(std::string_view list) {
    std::vector<std::string> names(1);
    bool in_terms = false;
    bool in_group = false;
    size_t start = 0;
    for (size_t i = 0; i < list.size(); i++) {
        char c = list[i];
        // A breakpoint's slash has no partner.
        if (c == '/' && !list.substr(start).starts_with("mem:")) in_terms = !in_terms;
        if (c == '{' || c == '}') in_group = c == '{';
        if (c == '{' || (c == ',' && !in_terms)) start = i + 1;
        if (c == ',' && !in_terms && !in_group) {
            names.emplace_back();
        } else {
            names.back() += c;
        }
    }
    return names;
}

}  // namespace sonde::perf
