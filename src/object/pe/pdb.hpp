#pragma once

#include "object/object_file.hpp"

namespace sonde::object {

/// The debug file of a PE file. Only its id is parsed here, and it has no sections.
class Pdb final : public ObjectFile {
public:
    static constexpr Kind kKind = Kind::kPdb;

    Pdb() : ObjectFile(kKind) {}
    static std::optional<Pdb> parse(const std::shared_ptr<Source>& source);
    static auto fields(auto& p) { return std::tie(p.headers_); }

    /// All of a PDB's names count as debug info, which debuginfo/readers/pdb.hpp reads.
    void add_symbols(SymbolTable& /*table*/) const override {}
};

}  // namespace sonde::object
