#include "heap/bookkeeper.hpp"

#include "base/byte_reader.hpp"
#include "base/byte_writer.hpp"
#include "journal/labels.hpp"

namespace sonde::heap {
namespace {

/// An allocation site is encoded as this header, the frames from the leaf on, and the packed
/// labels. The header has no padding.
struct SiteHeader {
    uint32_t tid;
    uint32_t frame_count;
    uint32_t end;
    in_process::ThreadName name;
};

/// A packed frame has its address in the module in the low bits, and the module's row plus one
/// above them.
constexpr int kAddressBits = 47;
constexpr uint64_t kMostModules = (uint64_t{1} << (64 - kAddressBits)) - 1;
/// The tracker's own ids never get this far. One tracker may serve the accounts of many processes.
constinit std::atomic<uint32_t> next_module_id = 1U << 31;

}  // namespace

Accounts::Accounts(uint64_t interval, Nanoseconds start)
    : ledger(interval, in_process::random_number() ^ in_process::own_pid(), start) {}

Bookkeeper::Bookkeeper(Accounts& accounts, tracking::Tracker& tracker,
                       const journal::ProcessEvent& process)
    : accounts_(accounts),
      tracker_(tracker),
      pid_(process.pid),
      books_{tracker.sink(), process.id,
             [this](const auto& event, std::string_view site) { declare(event, site); }} {
    for (tracking::Module& module : accounts.modules) module.declared_in = 0;
}

uint64_t Bookkeeper::pack(const tracking::Mapping* mapping, Address address) {
    if (mapping == nullptr || (address - mapping->bias) >> kAddressBits != 0) return 0;
    tracking::Module& module = *mapping->module;
    auto [entry, added] = module_rows_.try_emplace(module.description.id);
    if (added) {
        // This makes the tracker keep the module's file open, for symbolication.
        tracker_.frame_in(module, 0);
        entry->second = accounts_.module_keys.intern(module_key(module.description));
        if (entry->second > accounts_.modules.size()) {
            accounts_.modules.emplace_back().description = module.description;
            accounts_.modules.back().description.id = next_module_id++;
        }
    }
    if (entry->second > kMostModules) return 0;
    return uint64_t{entry->second} << kAddressBits | (address - mapping->bias);
}

void Bookkeeper::add(const Allocation& allocation, const tracking::RawStack& stack,
                     std::string_view labels) {
    SiteHeader site{allocation.tid, next_index(stack.user), raw(stack.end), allocation.name};
    site_.resize(sizeof site + stack.user.size_bytes());
    std::memcpy(site_.data(), &site, sizeof site);
    for (size_t i = 0; i < stack.user.size(); i++) {
        uint64_t packed = pack(stack.space->mapping_at(stack.user[i]), stack.user[i]);
        std::memcpy(&site_[sizeof site + i * sizeof packed], &packed, sizeof packed);
    }
    append(site_, as_bytes(labels));
    if (allocation.kind != Kind::kMalloc) {
        std::string label;
        journal::append_label(label,
                              {"allocator", allocation.kind == Kind::kPool ? "pool" : "mmap"});
        append(site_, as_bytes(label));
    }
    if (accounts_.ledger.is_epoch_over(allocation.time)) settle();
    accounts_.ledger.allocate(allocation.id, allocation.size, allocation.time, as_text(site_),
                              allocation.kind == Kind::kMapping);
}

void Bookkeeper::add(const Change& change) {
    if (change.tid != 0) {
        return add({change.id, change.size, change.time, change.tid, change.kind},
                   {.end = journal::WalkEnd::kNoSpace}, {});
    }
    if (accounts_.ledger.is_epoch_over(change.time)) settle();
    accounts_.ledger.release(change.id, change.size, change.time);
}

void Bookkeeper::declare(const journal::AllocationEvent& event, std::string_view site) {
    ByteReader reader(as_bytes(site));
    auto header = reader.read<SiteHeader>();
    Bytes packed = reader.take(header.frame_count * sizeof(uint64_t));
    auto name_frames = [&](std::vector<journal::FrameEvent>& frames) {
        if (header.end != raw(journal::WalkEnd::kRoot))
            frames.push_back({.kind = journal::FrameKind::kCut, .value = header.end});
        for (size_t i = header.frame_count; i-- > 0;) {
            auto frame = ByteReader(packed.subspan(i * sizeof(uint64_t))).read<uint64_t>();
            uint64_t row = frame >> kAddressBits;
            frames.push_back(row == 0 ? journal::FrameEvent{.kind = journal::FrameKind::kUnknown}
                                      : tracker_.frame_in(accounts_.modules[row - 1],
                                                          frame - (row << kAddressBits)));
        }
        if (frames.empty()) frames.push_back({.kind = journal::FrameKind::kUnknown});
    };
    tracker_.allocate({pid_, header.tid, event.time}, header.name.view(), event, name_frames,
                      as_text(reader.take(reader.remaining())));
}

std::string unseen_memory_warning(const Ledger& ledger, uint64_t private_memory,
                                  bool counts_mappings) {
    // These bound the memory that samples do not explain as a rule: the allocator's waste, stacks
    // and variables, Sonde's own records, and sampling error.
    constexpr uint64_t kWasteFactor = 2;
    constexpr uint64_t kOtherMemory = 32 * kMiB;
    constexpr uint64_t kOwnPerSample = 512;
    constexpr uint64_t kIntervalsOfChance = 20;
    auto seen = static_cast<uint64_t>(ledger.highest_bytes());
    uint64_t interval = ledger.interval();
    if (private_memory < kWasteFactor * seen + kOtherMemory + kIntervalsOfChance * interval +
                             seen / std::max<uint64_t>(interval, 16) * kOwnPerSample)
        return {};
    return format(
        "has {} of private memory, and at most {} of it was seen. It may have an allocator of its "
        "own{}",
        size_text(private_memory), size_text(seen),
        counts_mappings ? "" : ": try --heap-mmap, or SONDE_HEAP_MMAP=1");
}

}  // namespace sonde::heap
