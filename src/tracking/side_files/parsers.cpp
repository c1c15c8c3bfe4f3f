#include "tracking/side_files/parsers.hpp"

#include <algorithm>

#include "base/byte_reader.hpp"
#include "base/byte_writer.hpp"

namespace sonde::side_files {
namespace {

/// Calls `take` with the two numbers and the name on each whole line.
template <class Take>
size_t parse_lines(std::string_view text, int base, Take take) {
    size_t used = text.rfind('\n') + 1;
    for (std::string_view rest = text.substr(0, used); !rest.empty();) {
        std::string_view line = without_byte_order_mark(take_until(rest, '\n'));
        auto number = [&] {
            std::string_view word = take_word(line);
            return parse_number(word.substr(base == 16 && word.starts_with("0x") ? 2 : 0), base);
        };
        auto first = number();
        auto second = number();
        line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
        if (line.ends_with('\r')) line.remove_suffix(1);
        if (first && second && !line.empty())
            take(*first, *second, std::string(line.substr(0, kMaxName)));
    }
    return used;
}

enum RecordType : uint32_t { kLoad = 0, kMove = 1, kDebugInfo = 2 };
constexpr size_t kFileHeaderSize = 40;
constexpr size_t kRecordHeaderSize = 16;
constexpr uint64_t kElfHeaderSize = 64;

}  // namespace

uint64_t count_entries(std::string_view text) {
    uint64_t count = 0;
    while (!text.empty()) count += trimmed(take_until(text, '\n')).empty() ? 0 : 1;
    return count;
}

size_t parse_perf_map(std::string_view text, const TakeCode& take) {
    return parse_lines(text, 16, [&](uint64_t start, uint64_t size, std::string name) {
        take({.start = start, .size = size, .name = std::move(name)});
    });
}

size_t parse_markers(std::string_view text, const std::function<void(journal::MarkerEvent)>& take) {
    return parse_lines(text, 10, [&](uint64_t start, uint64_t end, std::string name) {
        if (start > end || end > INT64_MAX) return;
        take({.start = static_cast<Nanoseconds>(start),
              .end = static_cast<Nanoseconds>(end),
              .name = std::move(name)});
    });
}

Result<size_t> Jitdump::parse_header(Bytes bytes) {
    constexpr uint32_t kMagic = 0x4a695444;
    constexpr uint32_t kPaddingOfV8 = 0xdeadbeef;
    constexpr uint64_t kHasOwnClock = 1;
    ByteReader reader(bytes);
    auto [magic, version, size, machine, padding, pid] = reader.read<std::array<uint32_t, 6>>();
    auto [time, flags] = reader.read<std::array<uint64_t, 2>>();
    if (!reader.ok()) return size_t{0};
    if (magic != kMagic || size < kFileHeaderSize || size > kMaxRecord)
        return fail("it is not a jitdump");
    if (size > bytes.size()) return size_t{0};
    has_header_ = true;
    has_times_ = (flags & kHasOwnClock) == 0;
    if (padding == kPaddingOfV8) line_shift_ = kElfHeaderSize;
    return size_t{size};
}

void Jitdump::read_lines(Bytes body) {
    ByteReader reader(body);
    lines_of_ = reader.read<uint64_t>();
    lines_.clear();
    std::string_view last_file;
    for (auto count = reader.read<uint64_t>(); count > 0; count--) {
        uint64_t offset = reader.read<uint64_t>() - lines_of_;
        auto [line, column] = reader.read<std::array<uint32_t, 2>>();
        std::string_view file = reader.c_string().substr(0, kMaxName);
        // Node.js 24 writes freed memory in place of the name, and that can hold a NUL.
        if (!reader.ok() || offset > kMaxRecord || (file != "\xff" && printable(file) != file))
            return lines_.clear();
        // LLVM's header has no mark, but its first line is at the start of the function.
        if (!line_shift_) line_shift_ = offset == kElfHeaderSize ? kElfHeaderSize : 0;
        append_uleb(lines_, offset - std::min(offset, *line_shift_));
        append_uleb(lines_, line);
        // LLVM writes this one byte for "the same as before".
        bool is_same = file == last_file || file == "\xff";
        append_block(lines_, is_same ? Bytes() : as_bytes(last_file = file));
    }
}

Result<size_t> Jitdump::parse(Bytes bytes, const TakeCode& take) {
    if (!has_header_) return parse_header(bytes);
    for (size_t used = 0;;) {
        ByteReader reader(bytes.subspan(used));
        auto [type, size] = reader.read<std::array<uint32_t, 2>>();
        auto time = reader.read<Nanoseconds>();
        if (!reader.ok()) return used;
        if (size < kRecordHeaderSize || size > kMaxRecord)
            return fail("it has a record of {} bytes", with_commas(size));
        Bytes body = reader.take(size - kRecordHeaderSize);
        if (!reader.ok()) return used;
        used += size;
        if (type == kDebugInfo) read_lines(body);
        if (type != kLoad && type != kMove) continue;

        ByteReader fields(body);
        fields.take(2 * sizeof(uint32_t) + sizeof(Address));  // The thread, and the address again.
        journal::CodeEvent code{.time = has_times_ ? time : 0};
        if (type == kMove) code.moved_from = fields.read<Address>();
        code.start = fields.read<Address>();
        code.size = fields.read<uint64_t>();
        fields.read<uint64_t>();  // Its index.
        if (type == kLoad) code.name = fields.c_string().substr(0, kMaxName);
        if (type == kLoad && code.start == lines_of_) code.lines = std::exchange(lines_, {});
        fields.ok() ? take(std::move(code)) : static_cast<void>(malformed_++);
    }
}

}  // namespace sonde::side_files
