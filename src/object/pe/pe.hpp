#pragma once

#include "object/object_file.hpp"

namespace sonde::object {

/// A program or a DLL for Windows.
class Pe final : public ObjectFile {
public:
    static constexpr Kind kKind = Kind::kPe;

    /// Where the tables are that name and bound functions.
    struct Tables {
        Extent symbols;
        Extent names;
        ImageRange exports;
        /// The exception directory, which is usually .pdata.
        ImageRange functions;

        static auto fields(auto& t) { return std::tie(t.symbols, t.names, t.exports, t.functions); }
    };

    Pe() : ObjectFile(kKind) {}
    static std::optional<Pe> parse(const std::shared_ptr<Source>& source);
    static auto fields(auto& p) { return std::tie(p.headers_, p.tables_); }

    /// Adds the COFF symbols, the exports, and the bounds from the exception directory.
    void add_symbols(SymbolTable& table) const override;
    const Tables& tables() const { return tables_; }

private:
    void read_debug_id(ImageRange directory);
    void read_sections(Bytes table);

    Tables tables_;
};

/// What tells builds of a PE file apart, and reads the same in the file as in memory.
struct PeStamp {
    /// The size of the loaded image.
    uint64_t size = 0;
    /// A digest of the link time, the checksum and the section table. Never 0.
    uint64_t digest = 0;
};
std::optional<PeStamp> stamp_of_pe(Bytes first_page);

/// The size of a row in the table of COFF symbols.
constexpr uint64_t kCoffSymbolSize = 18;

}  // namespace sonde::object
