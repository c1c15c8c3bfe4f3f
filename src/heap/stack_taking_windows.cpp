#include <algorithm>

#include "heap/runtimes_windows.hpp"
#include "heap/stack_taking.hpp"
#include "in_process/walking/loader_log.hpp"

namespace sonde::heap {
namespace {

using namespace windows;
using journal::WalkEnd;

constexpr std::array<std::string_view, 3> kRuntimes{"MSVCRT.DLL", "UCRTBASE.DLL", "UCRTBASED.DLL"};
struct SharedExtent {
    std::atomic<Address> start;
    std::atomic<uint64_t> size;
};
constinit std::array<SharedExtent, kRuntimes.size()> runtimes{};
constinit Extent ntdll;

bool is_in_runtime(Address address) noexcept {
    return std::ranges::any_of(runtimes, [&](const SharedExtent& runtime) {
        return Extent{runtime.start, runtime.size}.contains(address);
    });
}

}  // namespace

void notice_runtime(HMODULE module) {
    auto found = static_cast<size_t>(
        std::ranges::find(kRuntimes, to_upper(base_name(path_of(module)))) - kRuntimes.begin());
    if (found == kRuntimes.size()) return;
    runtimes[found].start = address_of(module);
    runtimes[found].size = Extent::of(module).size;
}

bool can_take_stacks() noexcept { return true; }

void take_stack(Sample& sample, in_process::Workspace& space) noexcept {
    size_t count = ::RtlCaptureStackBackTrace(
        0, in_process::kMaxFrames, reinterpret_cast<void**>(space.frames.data()), nullptr);
    // Wine returns null frames beyond the root.
    std::span frames(
        space.frames.data(),
        std::ranges::find(space.frames.data(), space.frames.data() + count, Address{0}));
    auto first =
        std::find_if_not(std::ranges::find(frames, sample.caller), frames.end(), is_in_runtime);
    if (first != frames.end()) sample.caller = *first;
    // Every thread starts in ntdll.
    WalkEnd end =
        !frames.empty() && ntdll.contains(frames.back()) ? WalkEnd::kRoot : WalkEnd::kNoUnwindInfo;
    for (Address& frame : frames) frame--;
    sample.header.stack = {in_process::LoaderLog::version(), static_cast<uint32_t>(frames.size()),
                           frames.size() == in_process::kMaxFrames ? WalkEnd::kTooManyFrames : end};
    post_sample(sample, space);
}

std::unique_ptr<in_process::CodeHistory> make_code_history(tracking::Modules& modules) {
    if (ntdll.size == 0) ntdll = Extent::of(::GetModuleHandleW(L"ntdll.dll"));
    return std::make_unique<in_process::LoaderLog>(modules);
}

}  // namespace sonde::heap
