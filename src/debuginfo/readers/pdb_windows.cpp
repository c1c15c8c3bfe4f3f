#include <algorithm>
#include <bit>

#include "debuginfo/readers/pdb.hpp"
#include "os/files/paths.hpp"
#include "os/windows.hpp"

// It needs windows.h first.
#include <dbghelp.h>

namespace sonde::debuginfo {
namespace {

using namespace windows;
using object::ObjectFile;
using profile::SymbolSet;

constexpr DWORD64 kBase = 0x10000000;
constexpr ULONG kFunctionTag = 5;
constexpr const wchar_t* kLibrary = L"dbghelp.dll";

/// DbgHelp has one thread's worth of state.
struct DbgHelp {
    decltype(::SymSetOptions)* set_options = SONDE_SYSTEM_FUNCTION(kLibrary, SymSetOptions);
    decltype(::SymInitializeW)* begin = SONDE_SYSTEM_FUNCTION(kLibrary, SymInitializeW);
    decltype(::SymCleanup)* end = SONDE_SYSTEM_FUNCTION(kLibrary, SymCleanup);
    decltype(::SymLoadModuleExW)* load = SONDE_SYSTEM_FUNCTION(kLibrary, SymLoadModuleExW);
    decltype(::SymGetModuleInfoW64)* describe =
        SONDE_SYSTEM_FUNCTION(kLibrary, SymGetModuleInfoW64);
    decltype(::SymFromAddrW)* symbol_at = SONDE_SYSTEM_FUNCTION(kLibrary, SymFromAddrW);
    decltype(::SymGetLineFromAddrW64)* line_at =
        SONDE_SYSTEM_FUNCTION(kLibrary, SymGetLineFromAddrW64);

    // MinGW's header lacks these.
    using CountInlined = DWORD WINAPI(HANDLE, DWORD64);
    using FirstContext = BOOL WINAPI(HANDLE, DWORD64, DWORD, DWORD64, DWORD64, DWORD*, DWORD*);
    using InlinedSymbol = BOOL WINAPI(HANDLE, DWORD64, ULONG, DWORD64*, SYMBOL_INFOW*);
    using InlinedLine = BOOL WINAPI(HANDLE, DWORD64, ULONG, DWORD64, DWORD*, IMAGEHLP_LINEW64*);
    CountInlined* count_inlined =
        system_function<CountInlined>(kLibrary, "SymAddrIncludeInlineTrace");
    FirstContext* first_context = system_function<FirstContext>(kLibrary, "SymQueryInlineTrace");
    InlinedSymbol* inlined_symbol =
        system_function<InlinedSymbol>(kLibrary, "SymFromInlineContextW");
    InlinedLine* inlined_line =
        system_function<InlinedLine>(kLibrary, "SymGetLineFromInlineContextW");
};

struct Symbol : SYMBOL_INFOW {
    std::array<wchar_t, MAX_SYM_NAME> rest{};

    Symbol() : SYMBOL_INFOW{} {
        SizeOfStruct = sizeof(SYMBOL_INFOW);
        MaxNameLen = MAX_SYM_NAME;
    }
    std::string name() const { return narrow(&Name[0]); }
};

class PdbReader {
public:
    explicit PdbReader(SymbolSet& set) : set_(set) {}
    PdbReader(const PdbReader&) = delete;
    PdbReader& operator=(const PdbReader&) = delete;
    ~PdbReader() {
        if (has_begun_) api_.end(this);
    }

    /// Sonde has found the file. DbgHelp is shown only its folder, and is asked what it has taken.
    Result<> open(const ObjectFile& file, const ObjectFile* binary) {
        if (api_.count_inlined == nullptr || api_.first_context == nullptr)
            return fail("this system's dbghelp.dll is missing or too old");
        api_.set_options(SYMOPT_UNDNAME | SYMOPT_LOAD_LINES | SYMOPT_EXACT_SYMBOLS |
                         SYMOPT_FAIL_CRITICAL_ERRORS | SYMOPT_NO_PROMPTS | SYMOPT_IGNORE_CVREC |
                         SYMOPT_IGNORE_NT_SYMPATH);
        std::string path = resolved_path(*file.source().file());
        has_begun_ = api_.begin(this, wide(folder_name(path)).c_str(), FALSE) != 0;
        if (!has_begun_) return failed("start", "DbgHelp");
        // Wine's takes only a binary.
        bool has_its_name =
            binary != nullptr && path.find(';') == std::string::npos &&
            to_upper(object::file_name(binary->ids().debug_path)) == to_upper(base_name(path));
        if (has_its_name) path = resolved_path(*binary->source().file());
        IMAGEHLP_MODULEW64 module{sizeof module};
        if (api_.load(this, nullptr, wide(path).c_str(), nullptr, kBase,
                      has_its_name ? 0 : 2 * kGiB - 1, nullptr, 0) == 0 ||
            api_.describe(this, kBase, &module) == 0 || module.SymType != SymPdb ||
            object::debug_id_of(std::bit_cast<std::array<uint8_t, 16>>(module.PdbSig70), 0)
                    .substr(0, 32) != file.ids().debug_id.substr(0, 32))
            return fail("DbgHelp cannot read its PDB");
        return {};
    }

    void add(uint64_t address, const object::SymbolTable& functions) {
        DWORD64 at = kBase + address;
        Symbol symbol;
        DWORD64 distance = 0;
        bool is_found = api_.symbol_at(this, at, &distance, &symbol) != 0;
        ImageRange range{ImageAddress{symbol.Address - kBase}, symbol.Size};
        bool is_function = is_found && symbol.Tag == kFunctionTag;
        // It gives the nearest symbol, however far that is.
        if (!is_function || !range.contains(ImageAddress{address})) {
            auto bounds = functions.find(ImageAddress{address});
            if (bounds) {
                DWORD64 home = kBase + raw(bounds->function_start());
                if (api_.symbol_at(this, home, &distance, &symbol) == 0 || symbol.Address != home)
                    return;
                range = bounds->range;
            } else if (!is_found || is_function) {
                return;
            }
        }
        SymbolSet::Entry& entry = set_.entries[address] = {range, {}};
        DWORD count = api_.count_inlined(this, at);
        DWORD context = 0;
        DWORD unused = 0;
        if (count != 0 && api_.first_context(this, at, 0, at, at, &context, &unused) == 0)
            count = 0;
        // The innermost comes first, and the context after the last is the function's own.
        for (DWORD i = 0; i <= count; i++) {
            Symbol inlined;
            IMAGEHLP_LINEW64 line{sizeof line};
            bool has_line =
                (count != 0 && api_.inlined_line(this, at, context + i, 0, &unused, &line) != 0) ||
                (i == count && api_.line_at(this, at, &unused, &line) != 0);
            if (i < count && (entry.levels.size() + 1 == SymbolSet::kMaxLevels ||
                              api_.inlined_symbol(this, at, context + i, &distance, &inlined) == 0))
                continue;
            Index file = has_line ? set_.strings.intern(narrow(line.FileName)) : 0;
            entry.levels.push_back({set_.strings.intern((i < count ? inlined : symbol).name()),
                                    file, file,
                                    has_line ? static_cast<uint32_t>(line.LineNumber) : 0});
        }
        std::ranges::reverse(entry.levels);
    }

private:
    DbgHelp api_;
    SymbolSet& set_;
    bool has_begun_ = false;
};

}  // namespace

void add_pdb(const ObjectFile& file, const ObjectFile* binary, const object::SymbolTable& functions,
             std::span<const uint64_t> addresses, SymbolSet& set) {
    PdbReader reader(set);
    if (Result<> opened = reader.open(file, binary); !opened)
        return set.warnings.push_back(opened.error().message);
    for (uint64_t address : addresses) reader.add(address, functions);
}

}  // namespace sonde::debuginfo
