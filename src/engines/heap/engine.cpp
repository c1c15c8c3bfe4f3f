#include "engines/heap/engine.hpp"

#include "base/byte_reader.hpp"
#include "base/byte_writer.hpp"
#include "base/clock.hpp"
#include "engines/heap/stack_taking.hpp"
#include "trace/labels.hpp"

namespace sonde::engines::heap {
namespace {

/// A site is this, the frames from the leaf on, and the packed labels. It has no padding.
struct SiteHeader {
    uint32_t tid;
    uint32_t frame_count;
    uint32_t end;
    local::ThreadName name;
};

/// A frame is the row of its module, plus one, above its address in that module.
constexpr int kAddressBits = 47;
constexpr uint64_t kMostModules = (uint64_t{1} << (64 - kAddressBits)) - 1;
/// The tracker's own ids never get this far.
constexpr uint32_t kFirstModuleId = 1U << 31;

}  // namespace

Accounts::Accounts(uint64_t interval)
    : ledger(interval, local::random_number() ^ local::own_pid(), monotonic_now()) {}

HeapEngine::HeapEngine(Accounts& accounts, trace::Tracker& tracker,
                       trace::Tracker::Process& process)
    : accounts_(accounts),
      tracker_(tracker),
      process_(process),
      code_(make_code_history(tracker.modules())),
      books_{tracker.sink(), process.event.id,
             [this](const auto& event, std::string_view site) { declare(event, site); }} {
    for (trace::Module& module : accounts.modules) module.declared_in = 0;
    code_->begin();
}

void HeapEngine::poll() {
    Ledger& ledger = accounts_.ledger;
    code_->drain([&] {
        std::vector<Release> releases;
        uint64_t end = registry.take_releases(releases);
        auto next = releases.begin();
        auto release_before = [&](uint64_t id) {
            for (; next != releases.end() && next->after < id; ++next) {
                if (ledger.is_epoch_over(next->time)) ledger.settle(books_);
                ledger.release(next->id, next->size, next->time);
            }
        };
        while (exchange.samples.pop(end, record_)) {
            release_before(ByteReader(record_).read<uint64_t>());
            add_sample(record_);
        }
        release_before(UINT64_MAX);
    });
    // Only now, since some of those who ask are waiting for room in the ring.
    code_->serve();
    if (uint64_t dropped = exchange.samples.take_dropped(); dropped != 0)
        tracker_.sink().write(trace::LossEvent{trace::LossCause::kAllocations, dropped});
}

uint64_t HeapEngine::pack(const trace::Mapping* mapping, Address address) {
    if (mapping == nullptr || (address - mapping->bias) >> kAddressBits != 0) return 0;
    trace::Module& module = *mapping->module;
    auto [entry, added] = module_rows_.try_emplace(module.description.id);
    if (added) {
        // The tracker then keeps its file open, for the names.
        tracker_.frame_in(module, 0);
        entry->second = accounts_.module_keys.intern(module_key(module.description));
        if (entry->second > accounts_.modules.size()) {
            accounts_.modules.push_back({module.description});
            accounts_.modules.back().description.id = kFirstModuleId + entry->second;
        }
    }
    if (entry->second > kMostModules) return 0;
    return uint64_t{entry->second} << kAddressBits | (address - mapping->bias);
}

void HeapEngine::add_sample(Bytes record) {
    SampleHeader header;
    std::memcpy(&header, record.data(), sizeof header);
    ByteReader reader(record.subspan(sizeof header));
    const trace::AddressSpace* space = code_->space_of(header.stack.version);
    SiteHeader site{header.tid, space != nullptr ? header.stack.frame_count : 0,
                    raw(space != nullptr ? header.stack.end : unwind::End::kPending), header.name};
    ByteReader frames(reader.take(header.stack.frame_count * sizeof(Address)));
    site_.resize(sizeof site + site.frame_count * sizeof(uint64_t));
    std::memcpy(site_.data(), &site, sizeof site);
    for (size_t at = sizeof site; at < site_.size(); at += sizeof(uint64_t)) {
        auto address = frames.read<Address>();
        uint64_t packed = pack(space->mapping_at(address), address);
        std::memcpy(&site_[at], &packed, sizeof packed);
    }
    append(site_, reader.take(reader.remaining()));
    if (header.kind != Kind::kMalloc) {
        std::string label;
        trace::append_label(label, {"allocator", header.kind == Kind::kPool ? "pool" : "mmap"});
        append(site_, as_bytes(label));
    }
    if (accounts_.ledger.is_epoch_over(header.time)) accounts_.ledger.settle(books_);
    accounts_.ledger.allocate(header.id, header.size, header.time, as_text(site_),
                              header.kind == Kind::kMapping);
}

void HeapEngine::declare(const trace::AllocationEvent& event, std::string_view site) {
    ByteReader reader(as_bytes(site));
    auto header = reader.read<SiteHeader>();
    Bytes packed = reader.take(header.frame_count * sizeof(uint64_t));
    auto name_frames = [&](std::vector<trace::FrameEvent>& frames) {
        if (header.end != raw(unwind::End::kRoot))
            frames.push_back({.kind = trace::FrameKind::kCut, .value = header.end});
        for (size_t i = header.frame_count; i-- > 0;) {
            auto frame = ByteReader(packed.subspan(i * sizeof(uint64_t))).read<uint64_t>();
            uint64_t row = frame >> kAddressBits;
            frames.push_back(row == 0 ? trace::FrameEvent{.kind = trace::FrameKind::kUnknown}
                                      : tracker_.frame_in(accounts_.modules[row - 1],
                                                          frame - (row << kAddressBits)));
        }
        if (frames.empty()) frames.push_back({.kind = trace::FrameKind::kUnknown});
    };
    tracker_.allocate({process_.event.pid, header.tid, event.time}, header.name.view(), event,
                      name_frames, as_text(reader.take(reader.remaining())));
}

void HeapEngine::forget_ended_threads() {
    constexpr size_t kFewThreads = 64;
    if (process_.threads.size() <= most_threads_ + kFewThreads) return;
    Nanoseconds now = monotonic_now();
    tracker_.keep_threads(process_, local::host_threads(), now);
    most_threads_ = 2 * process_.threads.size();
}

void HeapEngine::settle() {
    poll();
    accounts_.ledger.settle(books_);
    forget_ended_threads();
}

void HeapEngine::restate() { accounts_.ledger.restate(books_, monotonic_now()); }

}  // namespace sonde::engines::heap
