#include "app/serve/symbol_api.hpp"

#include <algorithm>

#include "debuginfo/readers/llvm.hpp"

namespace sonde::serve {
namespace {

using formats::Json;
using namespace profile;

constexpr size_t kMaxModules = 4096;

std::string hex(uint64_t number) { return format("{:#x}", number); }

Result<uint64_t> hex_field(const Json& request, std::string_view key) {
    std::string_view text = request[key].text();
    auto number = text.starts_with("0x") ? parse_number(text.substr(2), 16) : std::nullopt;
    if (!number) return fail("{} must be a number such as \"0x1f\"", key);
    return *number;
}

/// A frame of a request is the number of its module, then its address.
std::optional<uint64_t> frame_field(const Json& frame, size_t place) {
    constexpr double kLimit = 0x1p64;
    double value = frame.number_at(place).value_or(-1);
    return value >= 0 && value < kLimit ? std::optional(static_cast<uint64_t>(value))
                                        : std::nullopt;
}

SymbolSet symbols_in(const Profile& profile, Index library) {
    SymbolSet set;
    for (const Frame& frame : profile.frames) {
        const Function& function = profile.functions[frame.function];
        if (function.library != library || frame.symbol == kNone ||
            frame.inline_depth >= SymbolSet::kMaxLevels)
            continue;
        SymbolSet::Entry& entry = set.entries[raw(frame.address)];
        entry.range = profile.symbols[frame.symbol].range;
        entry.levels.resize(std::max<size_t>(entry.levels.size(), frame.inline_depth + 1));
        entry.levels[frame.inline_depth] = {set.strings.intern(profile.strings[function.name]), 0,
                                            set.strings.intern(profile.strings[frame.file]),
                                            frame.line};
    }
    return set;
}

void write_symbol(const SymbolSet& set, uint64_t address, JsonWriter& json) {
    auto found = set.entries.find(address);
    if (found == set.entries.end() || found->second.levels.empty()) return;
    const ImageRange& range = found->second.range;
    const auto& levels = found->second.levels;
    auto write_level = [&](const SymbolSet::Level& level) {
        json.key("function").text(set.strings[level.function]);
        if (level.file != 0) json.key("file").text(set.strings[level.file]);
        if (level.line != 0) json.key("line").integer(level.line);
    };
    write_level(levels[0]);
    json.key("function_offset").text(hex(address - raw(range.start)));
    if (range.size != 0) json.key("function_size").text(hex(range.size));
    if (levels.size() == 1) return;
    json.key("inlines").array(levels.size() - 1, [&](size_t i) {
        json.object([&] { write_level(levels[levels.size() - 1 - i]); });
    });
}

}  // namespace

Index SymbolApi::library_named(std::string_view debug_name, std::string_view id) const {
    auto found = std::ranges::find_if(profile_.libraries, [&](const Library& library) {
        return valid_utf8(library.debug_name()) == debug_name &&
               library.breakpad_id() == to_upper(id);
    });
    return found == profile_.libraries.end()
               ? kNone
               : static_cast<Index>(found - profile_.libraries.begin());
}

Result<Index> SymbolApi::library_of(const Json& request) const {
    Index named = library_named(request["debugName"].text(), request["debugId"].text());
    std::string code_id = to_upper(request["codeId"].text());
    for (Index i = 0; named == kNone && !code_id.empty() && i < profile_.libraries.size(); i++) {
        const Library& library = profile_.libraries[i];
        if (code_id == to_upper(library.code_id + to_hex(library.identity.build_id))) named = i;
    }
    if (named == kNone) return fail("the profile has no such library");
    return named;
}

SymbolSet SymbolApi::look_up(Index library, std::span<const uint64_t> addresses) {
    SymbolSet known = symbols_in(profile_, library);
    Interned<uint64_t> missing;
    for (uint64_t address : addresses) {
        if (!known.entries.contains(address)) missing.intern(address);
    }
    if (missing.size() == 0 || profile_.libraries[library].kind != journal::ModuleKind::kBinary)
        return known;
    SymbolSet found;
    debuginfo::look_up(std::array{debuginfo::Query{
                           profile_.libraries[library], {missing.begin(), missing.end()}, found}},
                       finder_, quiet_);
    for (const auto& [address, entry] : found.entries) known.add(address, entry, found);
    return known;
}

void SymbolApi::write_job(const Json& job, JsonWriter& json) {
    const Json& modules = job["memoryMap"];
    const Json& stacks = job["stacks"];
    std::vector<std::vector<uint64_t>> addresses(modules.size());
    for (size_t i = 0; i < stacks.size(); i++) {
        for (size_t k = 0; k < stacks.at(i).size(); k++) {
            const Json& frame = stacks.at(i).at(k);
            if (uint64_t module = frame_field(frame, 0).value_or(UINT64_MAX);
                module < modules.size())
                addresses[module].push_back(frame_field(frame, 1).value_or(0));
        }
    }
    std::vector<SymbolSet> sets(modules.size());
    json.key("found_modules").object([&] {
        for (size_t i = 0; i < modules.size(); i++) {
            std::string_view name = modules.at(i).at(0).text();
            std::string_view id = modules.at(i).at(1).text();
            Index library = library_named(name, id);
            if (library != kNone) sets[i] = look_up(library, addresses[i]);
            json.key(format("{}/{}", name, id)).literal(sets[i].entries.empty() ? "false" : "true");
        }
    });
    json.key("stacks").array(stacks.size(), [&](size_t i) {
        json.array(stacks.at(i).size(), [&](size_t k) {
            json.object([&] {
                uint64_t module = frame_field(stacks.at(i).at(k), 0).value_or(UINT64_MAX);
                uint64_t address = frame_field(stacks.at(i).at(k), 1).value_or(0);
                json.key("frame").integer(static_cast<int64_t>(k));
                json.key("module_offset").text(hex(address));
                if (module >= modules.size()) return;
                json.key("module").text(modules.at(module).at(0).text());
                write_symbol(sets[module], address, json);
            });
        });
    });
}

Result<> SymbolApi::symbolicate(const Json& request, JsonWriter& json) {
    // One job may stand for a list of them.
    bool is_list = !request["jobs"].is_null();
    if (!is_list && request["stacks"].is_null()) return fail("the request has no jobs");
    size_t count = is_list ? request["jobs"].size() : 1;
    auto job = [&](size_t i) -> const Json& { return is_list ? request["jobs"].at(i) : request; };
    size_t modules = 0;
    size_t addresses = 0;
    for (size_t i = 0; i < count; i++) {
        modules += std::max<size_t>(job(i)["memoryMap"].size(), 1);
        for (size_t k = 0; k < job(i)["stacks"].size(); k++)
            addresses += job(i)["stacks"].at(k).size();
    }
    if (modules > kMaxModules || addresses > kMaxAddresses)
        return fail("a request may have {} modules and {} addresses", with_commas(kMaxModules),
                    with_commas(kMaxAddresses));
    json.key("results").array(count,
                              [&](size_t i) { json.object([&] { write_job(job(i), json); }); });
    return {};
}

Result<> SymbolApi::source(const Json& request, JsonWriter& json) {
    std::string_view file = request["file"].text();
    SONDE_ASSIGN(Index library, library_of(request));
    SONDE_ASSIGN(uint64_t address, hex_field(request, "moduleOffset"));
    Index name = profile_.strings.find(file);
    bool is_named = std::ranges::any_of(profile_.frames, [&](const Frame& frame) {
        return frame.file == name || profile_.functions[frame.function].file == name;
    });
    if (!is_named) {
        SymbolSet set = look_up(library, {&address, 1});
        is_named = std::ranges::count(set.entries[address].levels, set.strings.find(file),
                                      &SymbolSet::Level::file) != 0;
    }
    if (!is_named) return fail("neither the profile nor the library names {}", file);
    auto text = roots_.read(file);
    if (!text) return within(format("cannot show {}", file), text.error());
    json.key("symbolsLastModified").literal("null");
    json.key("sourceLastModified").literal("null");
    json.key("file").text(file);
    json.key("source").text(*text);
    return {};
}

Result<> SymbolApi::assembly(const Json& request, JsonWriter& json) {
    SONDE_ASSIGN(Index library, library_of(request));
    SONDE_ASSIGN(uint64_t start, hex_field(request, "startAddress"));
    SONDE_ASSIGN(uint64_t size, hex_field(request, "size"));
    if (request["continueUntilFunctionEnd"].number() == 1) {
        ImageRange function = look_up(library, {&start, 1}).entries[start].range;
        if (function.contains(ImageAddress{start}))
            size = std::max(size, raw(function.start) + function.size - start);
    }
    if (size > kMaxCodeSize) return fail("it disassembles at most {}", size_text(kMaxCodeSize));
    SONDE_ASSIGN(debuginfo::Code code, finder_.find_code(profile_.libraries[library]));
    bool is_arm = code.cpu == journal::Cpu::kArm64;
    if (is_arm) start &= ~uint64_t{3};
    // Only code: a library's data may hold secrets.
    std::erase_if(code.segments,
                  [](const object::Segment& segment) { return !segment.executable; });
    SONDE_ASSIGN(Buffer bytes,
                 read_image(*code.source, code.segments, {ImageAddress{start}, size}));
    SONDE_ASSIGN(auto instructions, debuginfo::disassemble(code.cpu, bytes, ImageAddress{start}));
    json.key("startAddress").text(hex(start));
    json.key("size").text(hex(bytes.size()));
    json.key("arch").text(object::cpu_name(code.cpu));
    json.key("syntax").literal(is_arm ? R"(["ARM"])" : R"(["Intel"])");
    json.key("instructions").array(instructions.size(), [&](size_t i) {
        json.array(1, [&](size_t) {
            json.integer(static_cast<int64_t>(instructions[i].offset));
            json.text(instructions[i].text);
        });
    });
    return {};
}

}  // namespace sonde::serve
