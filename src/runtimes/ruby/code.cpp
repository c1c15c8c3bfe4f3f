#include "runtimes/ruby/code.hpp"

#include <algorithm>
#include <bit>

namespace sonde::runtimes::ruby {
namespace {

// The first positions have a rank of 7 bits each, nine in a word. Then come blocks for 512: a rank,
// seven more of 9 bits for the starts of its words, and eight words with a bit for each position.
constexpr uint64_t kDirect = 54;
constexpr uint64_t kDirectSize = 48;
constexpr uint64_t kPerBlock = 512;
constexpr uint64_t kBlockSize = 80;

constexpr uint64_t kMostWords = 1 << 22;
constexpr size_t kMostBytesKept = 32 * kMiB;

uint64_t rank_of(const Fields& ranks, uint64_t position) {
    if (position < kDirect) return ranks.at(position / 9 * kWord) >> position % 9 * 7 & 0x7f;
    position -= kDirect;
    uint64_t block = kDirectSize + position / kPerBlock * kBlockSize;
    uint64_t word = position % kPerBlock / 64;
    uint64_t before = word == 0 ? 0 : ranks.at(block + kWord) >> (word - 1) * 9 & 0x1ff;
    return ranks.at<uint32_t>(block) + before +
           std::popcount(ranks.at(block + (2 + word) * kWord) << (63 - position % 64));
}

}  // namespace

uint32_t Iseq::line_at(Address pc) const {
    uint64_t position = (pc - code) / kWord;
    uint64_t rank = position != 0 && position <= words ? rank_of(ranks, position - 1) : 0;
    return lines.empty() ? 0 : lines[rank - 1 < lines.size() ? rank - 1 : 0];
}

/// Notes what is read through it.
class Code::Watched final : public Memory {
public:
    explicit Watched(Memory& memory) : memory_(memory) {}

    bool read(std::span<const MemoryPiece> pieces) override {
        if (!memory_.read(pieces)) return false;
        for (auto [start, buffer] : pieces)
            witnesses.push_back({start, {buffer.begin(), buffer.end()}});
        return true;
    }

    std::vector<Witness> witnesses;

private:
    Memory& memory_;
};

void Code::check(Memory& memory, std::span<Entry* const> entries) {
    size_t size = 0;
    for (const Entry* entry : entries) {
        for (const Witness& witness : entry->witnesses) size += witness.bytes.size();
    }
    Buffer buffer(size);
    std::vector<MemoryPiece> pieces;
    for (std::span rest(buffer); const Entry* entry : entries) {
        for (const Witness& witness : entry->witnesses) {
            pieces.push_back({witness.start, rest.first(witness.bytes.size())});
            rest = rest.subspan(witness.bytes.size());
        }
    }
    if (pieces.empty() || !memory.read(pieces)) return;
    for (auto piece = pieces.begin(); Entry * entry : entries) {
        bool is_same = true;
        for (const Witness& witness : entry->witnesses)
            is_same &= std::ranges::equal(witness.bytes, (piece++)->buffer);
        if (is_same) entry->checked = round_;
    }
}

void Code::prepare(Memory& memory, std::span<const Address> addresses,
                   std::optional<uint64_t> epoch, bool is_collecting) {
    if (size_ > kMostBytesKept) {
        entries_ = {};
        size_ = 0;
    }
    is_collecting_ = is_collecting;
    fresh_.clear();
    if (!epoch || epoch != epoch_ || is_collecting) round_++;
    epoch_ = is_collecting ? std::nullopt : epoch;
    std::vector<Entry*> doubted;
    for (Address address : addresses) {
        auto found = entries_.find(address);
        if (found != entries_.end() && found->second->checked != round_)
            doubted.push_back(found->second.get());
    }
    std::ranges::sort(doubted);
    doubted.erase(std::ranges::unique(doubted).begin(), doubted.end());
    check(memory, doubted);
}

Code::Entry* Code::find(Memory& memory, Address address, Type type) {
    auto found = entries_.find(address);
    Entry* old = found != entries_.end() ? found->second.get() : nullptr;
    if (old != nullptr && old->checked != round_) check(memory, {&old, 1});
    if (old != nullptr && old->checked == round_) return old;

    Watched watched(memory);
    Entry entry{.checked = round_};
    if (auto iseq = type == Type::kIseq ? read_iseq(memory, watched, address) : std::nullopt) {
        size_ += iseq->lines.size() * sizeof(uint32_t) + iseq->ranks.bytes.size();
        entry.value = *std::move(iseq);
    } else if (auto method =
                   type == Type::kMethod ? read_method(memory, watched, address) : std::nullopt) {
        entry.value = *std::move(method);
    } else {
        // Compaction locks the pages that it empties, and leaves forwarding addresses in them.
        constexpr uint64_t kMoved = 0x1e;
        Object object(memory, address);
        return is_collecting_ && (object.bytes.empty() || (object.flags() & 0x1f) == kMoved)
                   ? old
                   : nullptr;
    }
    fresh_.push_back(address);
    entry.witnesses = std::move(watched.witnesses);
    size_ += sizeof entry;
    for (const Witness& witness : entry.witnesses)
        size_ += 2 * witness.bytes.size() + sizeof witness;
    return (entries_[address] = std::make_unique<Entry>(std::move(entry))).get();
}

const Iseq* Code::iseq(Memory& memory, Address address) {
    Entry* entry = find(memory, address, Type::kIseq);
    return entry != nullptr ? std::get_if<Iseq>(&entry->value) : nullptr;
}

const Method* Code::method(Memory& memory, Address address) {
    if (!Memory::is_pointer(address)) return nullptr;
    Entry* entry = find(memory, address, Type::kMethod);
    if (entry == nullptr) {
        Object object(memory, address);
        if (object.is(Type::kSpecialVariables)) entry = find(memory, object.klass(), Type::kMethod);
    }
    return entry != nullptr ? std::get_if<Method>(&entry->value) : nullptr;
}

std::optional<Iseq> Code::read_iseq(Memory& memory, Memory& watched, Address address) const {
    Object object(watched, address);
    if (!object.is(Type::kIseq)) return std::nullopt;
    Fields body = watched.fields(object.at(layout_.iseq_body), layout_.body_ranks + kWord);
    // Either a String, or an Array of the path as given and the real one.
    Address path = body.at(layout_.body_path);
    if (Address given = objects_.element(watched, path, 0); given != 0) {
        // A relative one counts from a folder that the reader of a profile does not know.
        Address real = objects_.element(watched, path, 1);
        bool is_relative = !objects_.string(memory, given).value_or("").starts_with('/');
        path = is_relative && objects_.string(memory, real) ? real : given;
    }
    auto label = objects_.string(watched, body.at(layout_.body_label));
    auto base_label = objects_.string(memory, body.at(layout_.body_base_label));
    auto file = objects_.string(watched, path);
    Iseq iseq{.code = body.at(layout_.body_code), .words = body.at<uint32_t>(layout_.body_words)};
    uint64_t line_count = body.at<uint32_t>(layout_.body_line_count);
    // The collector can free or move these strings before it gets to the iseq itself.
    if (!label || !base_label || !file || std::max(iseq.words, line_count) > kMostWords)
        return std::nullopt;
    iseq.label = *std::move(label);
    iseq.base_label = *std::move(base_label);
    iseq.path = *std::move(file);
    iseq.column = body.at<uint32_t>(layout_.body_column) + 1;
    iseq.first_handler = memory.word(iseq.code);
    Fields lines = memory.fields(body.at(layout_.body_lines), line_count * layout_.line_entry_size);
    for (size_t at = 0; at < lines.bytes.size(); at += layout_.line_entry_size)
        iseq.lines.push_back(static_cast<uint32_t>(std::max(lines.at<int32_t>(at), 0)));
    uint64_t rank_size =
        iseq.words < kDirect
            ? (iseq.words + 8) / 9 * kWord
            : kDirectSize + (iseq.words - kDirect + kPerBlock - 1) / kPerBlock * kBlockSize;
    if (line_count > 1) iseq.ranks = memory.fields(body.at(layout_.body_ranks), rank_size);
    return iseq;
}

std::optional<Method> Code::read_method(Memory& memory, Memory& watched, Address address) {
    Object object(watched, address);
    if (!object.is(Type::kMethod)) return std::nullopt;
    Fields definition =
        watched.fields(object.at(layout_.method_definition), layout_.definition_name + kWord);
    std::string name = objects_.symbol(memory, definition.at(layout_.definition_name));
    if (name.empty()) return std::nullopt;
    return Method{static_cast<Method::Kind>(definition.at(0) & 0xf),
                  objects_.owner_prefix(memory, watched, object.at(layout_.method_owner)),
                  std::move(name), definition.at(layout_.definition_function)};
}

}  // namespace sonde::runtimes::ruby
