#include "debuginfo/listing/listings.hpp"

#include "debuginfo/listing/make_listing.hpp"
#include "debuginfo/symbolizer.hpp"

namespace sonde::debuginfo {
namespace {

using profile::Frame;

/// No compiler makes a larger function, but a forged symbol could claim one.
constexpr uint64_t kLargestFunction = 4 * kMiB;

/// One function to be listed.
struct Request {
    Index function = 0;
    std::vector<const Frame*> frames;
    std::vector<SampledRange> ranges;
    Result<profile::Listing> result = Error{};
};

/// Fails for a function whose code is in no binary that could be looked for.
Result<> check_has_binary(const profile::Profile& profile, const Request& request) {
    using profile::Category;
    auto has = [&](Category category) {
        return std::ranges::any_of(request.frames,
                                   [&](const Frame* frame) { return frame->category == category; });
    };
    Index row = profile.functions[request.function].library;
    const profile::Library* library = row != kNone ? &profile.libraries[row] : nullptr;
    if (has(Category::kScript))
        return fail("it is a function of a script, and has no machine code of its own");
    if (has(Category::kJit) ||
        (library != nullptr && library->kind == journal::ModuleKind::kAnonymous))
        return fail(
            "its code was made at run time, as by a JIT compiler, and no profile keeps that");
    if (library != nullptr && library->kind == journal::ModuleKind::kKernel)
        return fail(
            "it is in the kernel, which patches its code as it runs, so no file has that code");
    if (library == nullptr || std::ranges::all_of(request.frames, [](const Frame* frame) {
            return frame->address == Frame::kNoAddress;
        }))
        return fail("the profile has no addresses for it");
    if (library->kind == journal::ModuleKind::kUnidentified)
        return fail("the profile does not identify {}, so any file there may have other code",
                    library->path);
    return {};
}

/// Gives each request its ranges. Returns all of them, each once.
std::vector<ImageRange> find_ranges(const profile::Profile& profile,
                                    const profile::Library& library,
                                    std::span<Request* const> requests, Finder& finder,
                                    Feedback& feedback) {
    Interned<uint64_t> addresses;
    for (Request* request : requests) {
        std::erase_if(request->frames,
                      [](const Frame* frame) { return frame->address == Frame::kNoAddress; });
        for (const Frame* frame : request->frames) addresses.intern(raw(frame->address));
    }
    profile::SymbolSet found;
    look_up(std::array{Query{library, {addresses.begin(), addresses.end()}, found}}, finder,
            feedback);
    std::map<ImageAddress, ImageRange> all;
    for (Request* request : requests) {
        std::map<ImageAddress, const Frame*> starts;
        for (const Frame* frame : request->frames) {
            ImageRange range = found.entries[raw(frame->address)].range;
            // The recorder may have had a debug file that is not here.
            if (range.size == 0 && frame->symbol != kNone)
                range = profile.symbols[frame->symbol].range;
            if (!range.contains(frame->address) || range.size > kLargestFunction) continue;
            all.try_emplace(range.start, range);
            starts.try_emplace(range.start, frame);
        }
        for (auto [start, frame] : starts) request->ranges.push_back({all[start], frame});
    }
    std::vector<ImageRange> ranges;
    ranges.reserve(all.size());
    for (auto [start, range] : all) ranges.push_back(range);
    return ranges;
}

/// An error holds for all the requests.
Result<> list_library(const profile::Profile& profile, const profile::Library& library,
                      std::span<Request* const> requests, Finder& finder, Feedback& feedback) {
    auto code = finder.find_code(library);
    if (!code)
        return fail("{}. Give --symbol-dir with a folder that has the binary that was recorded",
                    code.error().message);
    std::vector<ImageRange> ranges = find_ranges(profile, library, requests, finder, feedback);
    SONDE_ASSIGN(DecodedCode decoded, DecodedCode::of(library, *code, ranges, finder, feedback));
    for (Request* request : requests) {
        request->result = request->ranges.empty()
                              ? fail("no symbol or unwind table says where it begins and ends")
                              : make_listing(profile, request->function, request->ranges, decoded);
        if (request->result) request->result->image_base = code->file->image_base();
    }
    return {};
}

}  // namespace

std::vector<Result<profile::Listing>> read_listings(const profile::Profile& profile,
                                                    std::span<const Index> functions,
                                                    Finder& finder, Feedback& feedback) {
    HashMap<Index, std::vector<const Frame*>> frames;
    for (Index function : functions) frames[function];
    for (const Frame& frame : profile.frames) {
        if (auto found = frames.find(frame.function); found != frames.end())
            found->second.push_back(&frame);
    }
    std::vector<Request> requests;
    for (Index function : functions) requests.push_back({function, frames[function]});
    std::map<Index, std::vector<Request*>> by_library;
    for (Request& request : requests) {
        if (Result<> status = check_has_binary(profile, request); !status) {
            request.result = status.error();
        } else {
            by_library[profile.functions[request.function].library].push_back(&request);
        }
    }
    for (const auto& [library, own] : by_library) {
        Result<> status = list_library(profile, profile.libraries[library], own, finder, feedback);
        if (status) continue;
        for (Request* request : own) request->result = status.error();
    }
    std::vector<Result<profile::Listing>> results;
    results.reserve(requests.size());
    for (Request& request : requests) results.push_back(std::move(request.result));
    return results;
}

}  // namespace sonde::debuginfo
