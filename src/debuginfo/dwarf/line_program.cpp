#include "debuginfo/dwarf/line_program.hpp"

#include "debuginfo/dwarf/file.hpp"
#include "debuginfo/dwarf/source_paths.hpp"

namespace sonde::debuginfo::dwarf {

LineProgram::LineProgram(Unit& unit) : unit_(unit) {
    constexpr uint64_t kMaxLengthSize = 12;
    std::optional<uint64_t> offset = unit.summary().line_program;
    if (!offset || !unit.file().spend(1)) return;
    Section& section = unit.file().sections().lines;
    Buffer start = section.read(*offset, kMaxLengthSize);
    ByteReader length_field(start);
    Encoding encoding = unit.encoding();
    uint64_t length = read_initial_length(length_field, encoding);
    bytes_ = section.read(*offset + length_field.position(), length);
    if (!unit.file().spend(bytes_.size())) return;

    ByteReader reader(bytes_);
    encoding.version = reader.read<uint16_t>();
    if (encoding.version >= 5) reader.take(2);  // Address and segment sizes.
    ByteReader header(reader.take(read_number(reader, encoding.offset_size)));
    instruction_size = header.read<uint8_t>();
    // Operations per instruction, and the default of is_stmt.
    header.take(encoding.version >= 4 ? 2 : 1);
    line_base = header.read<int8_t>();
    line_range = header.read<uint8_t>();
    operand_counts = header.take(header.read<uint8_t>() - 1U);
    if (encoding.version >= 5) {
        folders_ = read_list(header, encoding);
        files_ = read_list(header, encoding);
    } else {
        read_lists_before_5(header);
    }
    if (header.ok() && line_range != 0) {
        instructions = reader.take(reader.remaining());
    } else {
        files_.clear();
        unit.file().is_damaged = true;
    }
}

void LineProgram::read_lists_before_5(ByteReader& header) {
    // Both count from 1, and folder 0 is that of the compilation.
    folders_.push_back({{Form::kString, 0, unit_.summary().folder}});
    files_.emplace_back();
    for (std::string_view name; !(name = header.c_string()).empty();)
        folders_.push_back({{Form::kString, 0, name}});
    for (std::string_view name; !(name = header.c_string()).empty();) {
        files_.push_back({{Form::kString, 0, name}, header.uleb()});
        header.uleb();  // The time of its last change.
        header.uleb();  // Its size.
    }
}

std::vector<LineProgram::Place> LineProgram::read_list(ByteReader& header, Encoding encoding) {
    enum : uint8_t { kPath = 1, kFolder = 2 };
    std::vector<std::pair<uint64_t, Form>> columns(header.read<uint8_t>());
    for (auto& [content, form] : columns) {
        content = header.uleb();
        form = static_cast<Form>(header.uleb());
    }
    uint64_t count = header.uleb();
    if (count > header.remaining()) header.fail();
    std::vector<Place> places;
    while (places.size() < count && header.ok()) {
        Place& place = places.emplace_back();
        for (auto [content, form] : columns) {
            Value value = read_value(header, form, encoding);
            if (content == kPath) place.name = value;
            if (content == kFolder) place.folder = value.number;
        }
    }
    return places;
}

std::string LineProgram::path(uint64_t file) const {
    std::string name = file < files_.size() ? unit_.text(files_[file].name) : "";
    if (name.empty()) return name;
    if (uint64_t folder = files_[file].folder; folder < folders_.size())
        name = join_source_path(unit_.text(folders_[folder].name), name);
    // A reproducible build's folder is relative. It is then part of folder 0 already, and of the
    // other paths that were made relative in the same way, which begin with "./".
    if (const std::string& folder = unit_.summary().folder;
        is_rooted(folder) || (files_[file].folder != 0 && !name.starts_with("./")))
        name = join_source_path(folder, name);
    return normal_source_path(name);
}

}  // namespace sonde::debuginfo::dwarf
