#include "debuginfo/readers/kernel_symbols.hpp"

#include <algorithm>

#include "base/byte_reader.hpp"
#include "base/byte_writer.hpp"
#include "debuginfo/demangle.hpp"
#include "debuginfo/isolation/isolation.hpp"
#include "os/files/file.hpp"

namespace sonde::debuginfo {
namespace {

constexpr uint64_t kHeaderSize = 24;
constexpr uint64_t kPageSize = 4096;

struct Listed {
    Address address = 0;
    bool is_code = false;
    std::string_view name;
    std::string_view module;
};

/// Sorted by address; of several names for one address, the plainest comes first.
std::vector<Listed> list_symbols(std::string_view text, bool with_modules) {
    std::vector<Listed> symbols;
    while (!text.empty()) {
        std::string_view line = take_until(text, '\n');
        Address address = parse_number(take_word(line), 16).value_or(0);
        bool is_code = take_word(line).find_first_of("tTwW") == 0;
        Listed symbol{address, is_code, take_word(line), take_word(line)};
        // These mark the ends of the code, and are not functions.
        if (symbol.name == "_etext" || symbol.name == "_einittext") symbol.is_code = false;
        if (address != 0 && (with_modules || symbol.module.empty())) symbols.push_back(symbol);
    }
    std::ranges::sort(symbols, [](const Listed& a, const Listed& b) {
        if (a.address != b.address) return a.address < b.address;
        return std::pair(!a.is_code, a.name.find_first_not_of('_')) <
               std::pair(!b.is_code, b.name.find_first_not_of('_'));
    });
    return symbols;
}

}  // namespace

struct KernelSymbols::Row {
    Address start = 0;
    uint32_t size = 0;
    uint32_t name = 0;
};

KernelSymbols KernelSymbols::parse(std::string_view kallsyms, bool with_modules) {
    std::vector<Listed> symbols = list_symbols(kallsyms, with_modules);
    auto first = std::ranges::find_if(
        symbols, [](const Listed& symbol) { return symbol.is_code && symbol.module.empty(); });
    Address base = first == symbols.end() ? 0 : first->address;
    symbols.erase(std::ranges::unique(symbols, {}, &Listed::address).begin(), symbols.end());

    Buffer rows;
    Buffer names;
    Address end = base;
    for (size_t i = 0; i < symbols.size(); i++) {
        const Listed& symbol = symbols[i];
        if (!symbol.is_code) continue;
        // The list has no sizes. A function ends at the next symbol of its own module; for a
        // module's last one, and for a BPF program, only the rest of its page is taken on trust.
        uint64_t rest_of_page = kPageSize - symbol.address % kPageSize;
        uint64_t size =
            i + 1 < symbols.size() ? symbols[i + 1].address - symbol.address : rest_of_page;
        if (i + 1 < symbols.size() &&
            (symbols[i + 1].module != symbol.module || symbol.module == "[bpf]" || size > kMiB)) {
            size = std::min(size, rest_of_page);
        }
        if (symbol.module.empty()) end = symbol.address + size;
        append_fixed(rows, Row{symbol.address, static_cast<uint32_t>(size),
                               static_cast<uint32_t>(names.size())});
        append(names, as_bytes(symbol.name));
        names.push_back(0);
    }
    Buffer packed;
    append_fixed(packed, base);
    append_fixed(packed, uint64_t{rows.size() / sizeof(Row)});
    append_fixed(packed, end);
    append(packed, rows);
    append(packed, names);
    return KernelSymbols(std::move(packed));
}

uint64_t KernelSymbols::count() const {
    ByteReader reader(packed_);
    reader.seek(sizeof(Address));
    return reader.read<uint64_t>();
}

KernelSymbols::Row KernelSymbols::row(uint64_t index) const {
    ByteReader reader(packed_);
    reader.seek(kHeaderSize + index * sizeof(Row));
    return {reader.read<Address>(), reader.read<uint32_t>(), reader.read<uint32_t>()};
}

Address KernelSymbols::base() const { return ByteReader(packed_).read<Address>(); }

Address KernelSymbols::end() const { return ByteReader(packed_).read<std::array<Address, 3>>()[2]; }

bool KernelSymbols::resolve(std::span<const uint64_t> addresses, profile::SymbolSet& set,
                            uint64_t slide) const {
    set.base = base() + slide;
    auto name_of = [&](uint64_t index) {
        return string_at(packed_, kHeaderSize + count() * sizeof(Row) + row(index).name);
    };
    bool all = true;
    std::vector<std::pair<Address, uint64_t>> rows;
    // Static functions share names, so each name has its rows in the order of their addresses.
    HashMap<std::string_view, std::vector<uint64_t>> namesakes;
    for (Address recorded : addresses) {
        Address address = recorded - slide;
        uint64_t low = 0;
        for (uint64_t high = count(); high - low > 1;) {
            uint64_t middle = low + (high - low) / 2;
            (row(middle).start <= address ? low : high) = middle;
        }
        if (address - row(low).start >= row(low).size) {
            all = false;
            continue;
        }
        rows.emplace_back(recorded, low);
        namesakes.try_emplace(name_of(low));
    }
    for (uint64_t index = 0; index < count() && !rows.empty(); index++) {
        if (auto known = namesakes.find(name_of(index)); known != namesakes.end())
            known->second.push_back(index);
    }
    for (auto [recorded, index] : rows) {
        Row found = row(index);
        std::string name = demangle(name_of(index));
        const std::vector<uint64_t>& others = namesakes[name_of(index)];
        if (auto place = std::ranges::lower_bound(others, index); place != others.begin())
            name += format(" [#{}]", place - others.begin() + 1);
        // Modules lie at nearly fixed addresses, so their distance would give the base away.
        bool is_in_module = found.start < base() || found.start >= end();
        set.entries[recorded] = {is_in_module
                                     ? ImageRange{}
                                     : ImageRange{ImageAddress{found.start - base()}, found.size},
                                 {{set.strings.intern(name)}}};
    }
    return all;
}

namespace {

/// Nothing if the running kernel lies elsewhere than the recorded one did.
std::optional<profile::SymbolSet> resolve_in_this_boot(const profile::Library& library,
                                                       std::span<const uint64_t> addresses,
                                                       const Cache& cache) {
    profile::SymbolSet set;
    auto has_moved = [&](const KernelSymbols& symbols) {
        return library.kernel_base != 0 && library.kernel_base != symbols.base();
    };
    // The kernel takes about 50 ms to list its symbols, longer than many recordings.
    std::string key = "kallsyms 2 " + library.boot_id;
    auto cached = cache.load(key);
    bool should_store = !cached && !library.boot_id.empty();
    if (cached) {
        KernelSymbols symbols(*std::move(cached));
        if (has_moved(symbols)) return std::nullopt;
        if (symbols.resolve(addresses, set)) return set;
    }
    auto text = read_system_file("/proc/kallsyms");
    KernelSymbols symbols = KernelSymbols::parse(text ? *text : "", true);
    if (symbols.empty() && library.kernel_base == 0) {
        set.warnings.emplace_back(
            "no names for the kernel: /proc/kallsyms hides its addresses. Run as root, or set "
            "kernel.kptr_restrict to 0");
        return set;
    }
    if (has_moved(symbols)) return std::nullopt;
    symbols.resolve(addresses, set);
    if (should_store) cache.store(key, KernelSymbols::parse(*text, false).packed());
    return set;
}

std::optional<profile::SymbolSet> resolve_in_other_boot(const profile::Library& library,
                                                        std::span<const uint64_t> addresses,
                                                        const object::DebugFiles& debug_files) {
    constexpr uint64_t kLargestList = 256 * kMiB;
    const Buffer& build_id = library.identity.build_id;
    if (library.kernel_base == 0 || build_id.empty()) return std::nullopt;
    std::vector<std::string> paths = debug_files.kallsyms_paths(build_id);
    if (build_id == object::kernel_build_id()) paths.emplace_back("/proc/kallsyms");
    for (const std::string& path : paths) {
        auto file = File::open_untrusted(path);
        auto text = file ? read_up_to(*file, kLargestList) : file.error();
        if (!text) continue;
        // Anyone may have written the list.
        auto job = IsolatedJob::start({}, [&] {
            KernelSymbols symbols = KernelSymbols::parse(as_text(*text), false);
            if (symbols.empty()) return Buffer();
            profile::SymbolSet set;
            symbols.resolve(addresses, set, library.kernel_base - symbols.base());
            return set.encode();
        });
        auto answer = job ? job->finish([] {}) : job.error();
        if (auto set = answer ? profile::SymbolSet::decode(*answer) : answer.error())
            return *std::move(set);
    }
    return std::nullopt;
}

}  // namespace

profile::SymbolSet resolve_kernel(const profile::Library& library,
                                  std::span<const uint64_t> addresses, const Cache& cache,
                                  const object::DebugFiles& debug_files) {
    auto set = library.boot_id == object::boot_id()
                   ? resolve_in_this_boot(library, addresses, cache)
                   : std::nullopt;
    if (!set) set = resolve_in_other_boot(library, addresses, debug_files);
    if (set) return *std::move(set);
    profile::SymbolSet none;
    none.warnings.emplace_back(
        library.kernel_base == 0
            ? "no names for the kernel: it was recorded on another machine or before a restart"
            : "no names for the kernel: neither /proc/kallsyms nor perf's build-id cache has this "
              "one's. Run as root "
              "where it was recorded, or give that machine's ~/.debug as --symbol-dir");
    return none;
}

}  // namespace sonde::debuginfo
