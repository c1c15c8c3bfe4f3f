#include "debuginfo/dwarf/sections.hpp"

#include "base/byte_reader.hpp"
#include "debuginfo/dwarf/decompressors.hpp"

namespace sonde::debuginfo::dwarf {

Section::Section(const object::ObjectFile& file, std::string_view name, std::string& error)
    : file_(file), header_(file.section(name)), error_(error) {
    // In a .dwo file, GCC puts each type unit into a section of the same name, ahead of the code's.
    for (const object::Section& section : file.sections()) {
        if (header_ != nullptr && section.name == header_->name && section.type == header_->type)
            header_ = &section;
    }
}

Buffer Section::read(uint64_t offset, uint64_t size) {
    if (!exists()) return {};
    bool is_in_memory = whole_ || header_->is_compressed();
    uint64_t total = is_in_memory ? whole().size() : header_->range.size;
    if (offset >= total) return {};
    size = std::min(size, total - offset);
    if (!is_in_memory) return file_.source().read_some(raw(header_->offset) + offset, size);
    Bytes part = whole().subspan(offset, size);
    return {part.begin(), part.end()};
}

Bytes Section::whole() {
    if (!exists()) return {};
    if (!whole_) {
        Result<Buffer> bytes = file_.read(*header_, decompressors());
        if (!bytes && error_.empty()) error_ = bytes.error().message;
        whole_ = bytes ? *std::move(bytes) : Buffer();
    }
    return *whole_;
}

std::string Section::text_at(uint64_t offset) {
    constexpr uint64_t kUsualSize = 512;
    for (uint64_t size : {kUsualSize, uint64_t{object::kMaxNameSize}}) {
        Buffer bytes = read(offset, size);
        ByteReader reader(bytes);
        if (std::string_view text = reader.c_string(); reader.ok()) return std::string(text);
    }
    return {};
}

Sections::Sections(const object::ObjectFile& file, const std::string& suffix)
    : info(file, ".debug_info" + suffix, error),
      types(file, ".debug_types" + suffix, error),
      abbreviations(file, ".debug_abbrev" + suffix, error),
      strings(file, ".debug_str" + suffix, error),
      line_strings(file, ".debug_line_str", error),
      string_offsets(file, ".debug_str_offsets" + suffix, error),
      addresses(file, ".debug_addr", error),
      ranges(file, ".debug_ranges", error),
      range_lists(file, ".debug_rnglists" + suffix, error),
      lines(file, ".debug_line", error),
      package_index(file, ".debug_cu_index", error) {}

}  // namespace sonde::debuginfo::dwarf
