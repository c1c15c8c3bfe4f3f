#include "journal/journal.hpp"

#include "base/byte_reader.hpp"
#include "base/byte_writer.hpp"
#include "base/checksum.hpp"

namespace sonde::journal {
namespace {

constexpr size_t kChunkTarget = 64 * kKiB;
constexpr size_t kChunkHeaderSize = 8;

template <class Field>
void encode(Buffer& out, const Field& field) {
    if constexpr (std::is_same_v<Field, std::string>) {
        append_block(out, as_bytes(field));
    } else if constexpr (std::is_same_v<Field, Buffer>) {
        append_block(out, field);
    } else {
        append_uleb(out, static_cast<uint64_t>(field));
    }
}

template <class Field>
void decode(ByteReader& reader, Field& field) {
    if (reader.done()) return;  // An earlier version wrote fewer fields.
    if constexpr (std::is_same_v<Field, std::string> || std::is_same_v<Field, Buffer>) {
        Bytes bytes = reader.block();
        field.assign(bytes.begin(), bytes.end());
    } else {
        field = static_cast<Field>(reader.uleb());
    }
}

template <size_t Tag = 0>
void deliver(uint64_t tag, ByteReader& reader, EventSink& sink) {
    if constexpr (Tag < std::variant_size_v<Event>) {
        if (tag != Tag) return deliver<Tag + 1>(tag, reader, sink);
        Event event(std::in_place_index<Tag>);
        auto& typed = std::get<Tag>(event);
        std::apply([&](auto&... fields) { (decode(reader, fields), ...); }, typed.fields(typed));
        if (reader.ok()) sink.write(event);
    }
}

Result<> read_chunk(Bytes chunk, EventSink& sink, JournalEnd& end) {
    constexpr size_t kEndTag = 10;
    static_assert(std::is_same_v<std::variant_alternative_t<kEndTag, Event>, EndEvent>);
    for (ByteReader reader(chunk); !reader.done();) {
        uint64_t tag = reader.uleb();
        ByteReader fields(reader.block());
        if (reader.ok()) deliver(tag, fields, sink);
        if (!reader.ok() || !fields.ok()) {
            return fail("the journal's chunk at byte {} holds a malformed event", end.good_bytes);
        }
        end.finished |= tag == kEndTag;
    }
    return {};
}

}  // namespace

JournalWriter::JournalWriter(Output& output, Start start) : output_(output) {
    if (start == Start::kAfterChunks) return;
    append(chunk_, as_bytes(kJournalMagic));
    append_fixed(chunk_, kJournalVersion);
}

void JournalWriter::write(const Event& event) {
    if (std::holds_alternative<RecordingEvent>(event) && !pending_.empty()) status_ = flush();
    event_.clear();
    std::visit(
        [&](const auto& typed) {
            std::apply([&](const auto&... fields) { (encode(event_, fields), ...); },
                       typed.fields(typed));
        },
        event);
    append_uleb(pending_, event.index());
    append_block(pending_, event_);
    if (pending_.size() >= kChunkTarget) status_ = flush();
}

Result<> JournalWriter::flush() {
    if (status_ && pending_.size() > kMaxChunkSize)
        status_ = fail("an event is too large for a journal");
    if (status_ && !pending_.empty()) {
        append_fixed(chunk_, static_cast<uint32_t>(pending_.size()));
        append_fixed(chunk_, checksum(pending_));
        append(chunk_, pending_);
    }
    if (status_) status_ = output_.write(chunk_);
    chunk_.clear();
    pending_.clear();
    return status_;
}

Result<JournalEnd> read_journal(Input& input, EventSink& sink) {
    SONDE_ASSIGN(Buffer header, read_up_to(input, kJournalMagic.size() + sizeof kJournalVersion));
    ByteReader reader(header);
    if (as_text(reader.take(kJournalMagic.size())) != kJournalMagic)
        return fail("it is not a Sonde journal");
    auto version = reader.read<uint32_t>();
    if (!reader.ok()) return fail("the journal is truncated within its header");
    if (version != kJournalVersion) {
        return fail(
            "the journal has format version {}, and this Sonde reads version {}. Use a newer Sonde",
            version, kJournalVersion);
    }

    return read_more_journal(input, sink, {.good_bytes = header.size()});
}

Result<JournalEnd> read_more_journal(Input& input, EventSink& sink, JournalEnd end) {
    end.torn = false;
    while (true) {
        SONDE_ASSIGN(Buffer header, read_up_to(input, kChunkHeaderSize));
        if (header.empty()) return end;
        ByteReader reader(header);
        auto size = reader.read<uint32_t>();
        auto sum = reader.read<uint32_t>();
        // After a power cut the tail can read as zeros, which would pass for empty chunks.
        if (!reader.ok() || size == 0 || size > kMaxChunkSize) break;
        SONDE_ASSIGN(Buffer chunk, read_up_to(input, size));
        if (chunk.size() != size || checksum(chunk) != sum) break;
        SONDE_TRY(read_chunk(chunk, sink, end));
        end.good_bytes += kChunkHeaderSize + size;
    }
    end.torn = true;
    return end;
}

}  // namespace sonde::journal
