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
constexpr uint64_t kMostModules = (uint64_t{1} << (64 - kAddressBits)) - 2;
/// With this in place of a module, the low bits have the script's row, and below that its line and
/// whether that is approximate.
constexpr uint64_t kScriptMark = kMostModules + 1;
constexpr int kLineBits = 24;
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
    for (const auto& script : accounts.scripts) script->declared_in = 0;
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

uint64_t Bookkeeper::pack(const tracking::MixedFrame& frame) {
    const journal::ScriptEvent& script = frame.script->description;
    uint64_t row = accounts_.script_keys.intern(
        format("{}:{} {}{}{}", script.line, script.column, script.name, '\0', script.file));
    if (row > accounts_.scripts.size())
        accounts_.scripts.push_back(std::make_shared<tracking::Script>(tracking::Script{script}));
    uint64_t line = frame.line >> (kLineBits - 1) == 0 ? frame.line : 0;
    if (row >> (kAddressBits - kLineBits) != 0) return 0;
    return kScriptMark << kAddressBits | row << kLineBits | line << 1 |
           (frame.is_approximate ? 1 : 0);
}

journal::FrameEvent Bookkeeper::unpack(uint64_t frame) {
    uint64_t row = frame >> kAddressBits;
    uint64_t rest = frame - (row << kAddressBits);
    if (row == 0) return {.kind = journal::FrameKind::kUnknown};
    if (row != kScriptMark) return tracker_.frame_in(accounts_.modules[row - 1], rest);
    return tracker_.script_frame({.script = accounts_.scripts[(rest >> kLineBits) - 1],
                                  .line = static_cast<uint32_t>(rest % (1 << kLineBits) >> 1),
                                  .is_approximate = rest % 2 != 0});
}

void Bookkeeper::add(const Allocation& allocation, const tracking::RawStack& stack,
                     std::string_view labels) {
    size_t count = stack.mixed.empty() ? stack.user.size() : stack.mixed.size();
    SiteHeader site{allocation.tid, static_cast<uint32_t>(count), raw(stack.end), allocation.name};
    site_.resize(sizeof site + count * sizeof(uint64_t));
    std::memcpy(site_.data(), &site, sizeof site);
    for (size_t i = 0; i < count; i++) {
        const tracking::MixedFrame* mixed =
            stack.mixed.empty() ? nullptr : &stack.mixed[count - 1 - i];
        Address address = mixed != nullptr ? mixed->address : stack.user[i];
        uint64_t packed = mixed != nullptr && mixed->script
                              ? pack(*mixed)
                              : pack(stack.space->mapping_at(address), address);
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
        for (size_t i = header.frame_count; i-- > 0;)
            frames.push_back(
                unpack(ByteReader(packed.subspan(i * sizeof(uint64_t))).read<uint64_t>()));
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
