#include <llvm/DebugInfo/PDB/IPDBLineNumber.h>
#include <llvm/DebugInfo/PDB/IPDBSourceFile.h>
#include <llvm/DebugInfo/PDB/Native/NativeSession.h>
#include <llvm/DebugInfo/PDB/PDBSymbol.h>
#include <llvm/Support/MemoryBuffer.h>

#include <algorithm>

#include "debuginfo/demangle.hpp"
#include "debuginfo/readers/pdb.hpp"
#include "symbols/demangle.hpp"

namespace sonde::debuginfo {
namespace {

namespace pdb = llvm::pdb;
using profile::SymbolSet;

class PdbReader {
public:
    PdbReader(pdb::IPDBSession& session, SymbolSet& set) : session_(session), set_(set) {}

    void add(uint32_t address, const object::SymbolTable& functions) {
        auto function = session_.findSymbolByRVA(address, pdb::PDB_SymType::Function);
        auto bounds = function ? std::nullopt : functions.find(ImageAddress{address});
        ImageAddress home = bounds ? bounds->function_start() : ImageAddress{address};
        auto symbol =
            session_.findSymbolByRVA(static_cast<uint32_t>(home), pdb::PDB_SymType::PublicSymbol);
        if (!function && !symbol) return;
        const pdb::IPDBRawSymbol& found = (function ? function : symbol)->getRawSymbol();
        ImageRange range{ImageAddress{found.getRelativeVirtualAddress()}, found.getLength()};
        std::string name = found.getName();
        // Only the public name has the parameters, which tell overloads apart.
        if (symbol && symbol->getRawSymbol().getRelativeVirtualAddress() == raw(range.start) &&
            symbol->getRawSymbol().getName().starts_with('?'))
            name = demangle(symbol->getRawSymbol().getName());
        if (bounds) {
            if (home != range.start) return;
            range = bounds->range;
        }
        SymbolSet::Entry& entry = set_.entries[address] = {range, {}};
        auto inlined = function ? function->findInlineFramesByVA(address) : nullptr;
        while (auto frame = inlined ? inlined->getNext() : nullptr) {
            if (entry.levels.size() + 1 == SymbolSet::kMaxLevels) break;
            entry.levels.push_back(
                level(frame->getName(), frame->findInlineeLinesByVA(address, 1)));
        }
        entry.levels.push_back(level(name, session_.findLineNumbersByRVA(address, 1)));
        std::ranges::reverse(entry.levels);
    }

private:
    SymbolSet::Level level(const std::string& name,
                           const std::unique_ptr<pdb::IPDBEnumLineNumbers>& lines) {
        auto line = lines ? lines->getNext() : nullptr;
        auto source = line ? session_.getSourceFileById(line->getSourceFileId()) : nullptr;
        Index file = source ? set_.strings.intern(source->getFileName()) : 0;
        return {set_.strings.intern(symbols::shortened(name)), file, file,
                source ? line->getLineNumber() : 0};
    }

    pdb::IPDBSession& session_;
    SymbolSet& set_;
};

}  // namespace

void add_pdb(const object::ObjectFile& file, const object::ObjectFile* /*binary*/,
             const object::SymbolTable& functions, std::span<const uint64_t> addresses,
             SymbolSet& set) {
    const object::Source& source = file.source();
    auto buffer = llvm::MemoryBuffer::getOpenFileSlice(source.file()->descriptor(), "",
                                                       source.status().size, 0);
    std::unique_ptr<pdb::IPDBSession> session;
    if (!buffer) return set.warnings.emplace_back("its PDB cannot be read"), void();
    if (llvm::Error error = pdb::NativeSession::createFromPdb(std::move(*buffer), session))
        return set.warnings.push_back("its PDB is damaged: " + llvm::toString(std::move(error)));
    PdbReader reader(*session, set);
    for (uint64_t address : addresses) {
        if (address <= UINT32_MAX) reader.add(static_cast<uint32_t>(address), functions);
    }
}

}  // namespace sonde::debuginfo
