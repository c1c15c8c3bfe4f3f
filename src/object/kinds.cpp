// The one place that lists every kind of ObjectFile.
#include "object/elf/elf.hpp"
#include "object/isolated.hpp"
#include "object/mach_o/mach_o.hpp"
#include "object/pe/pdb.hpp"
#include "object/pe/pe.hpp"

namespace sonde::object {
namespace {

/// What the isolated parser hands back. At most one list has members.
struct ParsedFiles {
    std::vector<Elf> elf;
    std::vector<Pe> pe;
    std::vector<Pdb> pdb;
    std::vector<MachO> mach_o;

    static auto fields(auto& p) { return std::tie(p.elf, p.pe, p.pdb, p.mach_o); }
};

ParsedFiles try_each_kind(const std::shared_ptr<Source>& source) {
    if (auto elf = Elf::parse(source)) return {.elf = {*std::move(elf)}};
    if (auto pe = Pe::parse(source)) return {.pe = {*std::move(pe)}};
    if (auto pdb = Pdb::parse(source)) return {.pdb = {*std::move(pdb)}};
    return {.mach_o = MachO::parse(source)};
}

}  // namespace

std::vector<ObjectPointer> ObjectFile::parse_any(const std::shared_ptr<Source>& source) {
    auto parsed = isolated<ParsedFiles>(source->files(), [&] { return try_each_kind(source); });
    if (!parsed) return {};
    std::vector<ObjectPointer> files;
    auto adopt = [&]<class Format>(std::vector<Format>& list) {
        for (Format& file : list) {
            static_cast<ObjectFile&>(file).source_ = source;
            files.push_back(std::make_shared<Format>(std::move(file)));
        }
    };
    std::apply([&](auto&... lists) { (adopt(lists), ...); }, ParsedFiles::fields(*parsed));
    return files;
}

}  // namespace sonde::object
