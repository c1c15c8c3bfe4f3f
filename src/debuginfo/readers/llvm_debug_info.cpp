#include <llvm/DebugInfo/DWARF/DWARFContext.h>
#include <llvm/DebugInfo/PDB/IPDBLineNumber.h>
#include <llvm/DebugInfo/PDB/IPDBSourceFile.h>
#include <llvm/DebugInfo/PDB/Native/NativeSession.h>
#include <llvm/DebugInfo/PDB/PDBSymbol.h>
#include <llvm/Support/MemoryBuffer.h>

#include <algorithm>
#include <filesystem>

#include "debuginfo/demangle.hpp"
#include "debuginfo/isolation/sandbox.hpp"
#include "debuginfo/readers/llvm.hpp"
#include "debuginfo/readers/pdb.hpp"
#include "symbols/demangle.hpp"

namespace sonde::debuginfo {
namespace {

namespace pdb = llvm::pdb;
using profile::SymbolSet;

std::unique_ptr<llvm::MemoryBuffer> map_part(const object::Source& source, FileOffset start,
                                             uint64_t size) {
    uint64_t whole = source.status().size;
    if (raw(start) > whole || size > whole - raw(start)) return nullptr;
    auto buffer = llvm::MemoryBuffer::getOpenFileSlice(source.file()->descriptor(), "", size,
                                                       static_cast<int64_t>(raw(start)));
    return buffer ? std::move(*buffer) : nullptr;
}

Index known_text(const std::string& text, SymbolSet& set) {
    return text == llvm::DILineInfo::BadString ? 0 : set.strings.intern(text);
}

/// As the paths from libdw, so that a file has one name.
Index known_path(const std::string& path, SymbolSet& set) {
    return known_text(std::filesystem::path(path).lexically_normal().string(), set);
}

class PdbReader {
public:
    PdbReader(pdb::IPDBSession& session, SymbolSet& set) : session_(session), set_(set) {}

    void add(uint32_t address, const object::ForeignFile::Functions& functions) {
        auto function = session_.findSymbolByRVA(address, pdb::PDB_SymType::Function);
        auto bounds = function ? functions.end() : function_at(functions, ImageAddress{address});
        ImageAddress home = bounds != functions.end()
                                ? bounds->second.part_of.value_or(bounds->first)
                                : ImageAddress{address};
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
        if (bounds != functions.end()) {
            if (home != range.start) return;
            range = {bounds->first, bounds->second.size};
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

void read_dwarf(const DwarfImage& image, std::span<const uint64_t> addresses, SymbolSet& set) {
    auto warn = [&](llvm::Error error) {
        std::string text = llvm::toString(std::move(error));
        if (set.warnings.empty()) set.warnings.push_back("its debug info is damaged: " + text);
    };
    auto buffer = map_part(image.source, image.start, image.size);
    auto object = llvm::object::ObjectFile::createObjectFile(buffer ? buffer->getMemBufferRef()
                                                                    : llvm::MemoryBufferRef());
    if (!object) return warn(object.takeError());
    std::string package = image.package != nullptr
                              ? format("/proc/self/fd/{}", image.package->file()->descriptor())
                              : "";
    auto context =
        llvm::DWARFContext::create(**object, llvm::DWARFContext::ProcessDebugRelocations::Ignore,
                                   nullptr, package, warn, llvm::consumeError);
    llvm::DILineInfoSpecifier wanted(llvm::DILineInfoSpecifier::FileLineInfoKind::AbsoluteFilePath,
                                     llvm::DINameKind::LinkageName);
    for (uint64_t address : addresses) {
        llvm::DIInliningInfo info =
            context->getInliningInfoForAddress({address + image.image_base}, wanted);
        std::vector<SymbolSet::Level> levels;
        for (uint32_t i = info.getNumberOfFrames();
             i-- > 0 && levels.size() < SymbolSet::kMaxLevels;) {
            const llvm::DILineInfo& frame = info.getFrame(i);
            Index file = known_path(frame.FileName, set);
            Index home = known_path(frame.StartFileName, set);
            levels.push_back({known_text(demangle(frame.FunctionName), set),
                              home != 0 ? home : file, file, frame.Line});
        }
        if (!levels.empty()) set.entries[address] = {.levels = std::move(levels)};
    }
}

}  // namespace

void add_dwarf_by_llvm(const DwarfImage& image, std::span<const uint64_t> addresses,
                       SymbolSet& set) {
    if (image.package == nullptr) return read_dwarf(image, addresses, set);
    open_as_next_file(*image.package->file(), [&] { read_dwarf(image, addresses, set); });
}

void add_pdb(const object::ForeignFile& file, const object::ForeignFile* /*binary*/,
             const object::ForeignFile::Functions& functions, std::span<const uint64_t> addresses,
             SymbolSet& set) {
    auto buffer = map_part(*file.source, {}, file.size);
    std::unique_ptr<pdb::IPDBSession> session;
    if (!buffer) return set.warnings.emplace_back("its PDB cannot be read"), void();
    if (llvm::Error error = pdb::NativeSession::createFromPdb(std::move(buffer), session))
        return set.warnings.push_back("its PDB is damaged: " + llvm::toString(std::move(error)));
    PdbReader reader(*session, set);
    for (uint64_t address : addresses) {
        if (address <= UINT32_MAX) reader.add(static_cast<uint32_t>(address), functions);
    }
}

}  // namespace sonde::debuginfo
