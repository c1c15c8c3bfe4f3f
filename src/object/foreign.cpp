#include "object/foreign.hpp"

#include <algorithm>

#include "object/isolated.hpp"

namespace sonde::object {

Buffer read_some(const Source& source, uint64_t offset, uint64_t size) {
    uint64_t left = source.status().size - std::min(offset, source.status().size);
    auto bytes = source.read(FileOffset{offset}, std::min(size, left));
    return bytes ? *std::move(bytes) : Buffer();
}

std::vector<ForeignFile> ForeignFile::parse(const std::shared_ptr<Source>& source) {
    using Files = std::vector<ForeignFile>;
    auto files = isolated<Files>(source->files(), [&] {
        for (auto parse_one : {parse_pe, parse_pdb}) {
            if (auto file = parse_one(source)) return Files{*std::move(file)};
        }
        return parse_mach_o(source);
    });
    if (!files) return {};
    for (ForeignFile& file : *files) file.source = source;
    return *std::move(files);
}

ForeignFile::Functions ForeignFile::read_functions() const {
    if (kind == Kind::kPdb) return {};
    return kind == Kind::kPe ? read_pe_functions(*this) : read_mach_o_functions(*this);
}

Buffer ForeignFile::read(ImageRange range) const {
    for (const Segment& segment : segments) {
        if (segment.type != Segment::kLoad || !segment.range.contains(range.start)) continue;
        uint64_t within = raw(range.start) - raw(segment.range.start);
        return read_some(*source, raw(segment.offset) + within,
                         std::min(range.size, segment.range.size - within));
    }
    return {};
}

void close_gaps(ForeignFile::Functions& functions, std::span<const Segment> segments) {
    for (auto at = functions.begin(); at != functions.end();) {
        auto home = std::ranges::find_if(segments, [&](const Segment& segment) {
            return segment.executable && segment.range.contains(at->first);
        });
        if (home == segments.end()) {
            at = functions.erase(at);
            continue;
        }
        auto& [start, function] = *at++;
        uint64_t room = home->range.size - (raw(start) - raw(home->range.start));
        if (at != functions.end()) room = std::min(room, raw(at->first) - raw(start));
        if (function.size == 0) function.size = room;
    }
}

ForeignFile::Functions::const_iterator function_at(const ForeignFile::Functions& functions,
                                                   ImageAddress address) {
    auto found = functions.upper_bound(address);
    if (found == functions.begin()) return functions.end();
    --found;
    return ImageRange{found->first, found->second.size}.contains(address) ? found : functions.end();
}

}  // namespace sonde::object
