#include "in_process/walking/imports_windows.hpp"
#include "in_process/walking/loader_log.hpp"
#include "os/process/win32.hpp"
#include "tracking/system_windows.hpp"

namespace sonde::in_process {
namespace {

using namespace windows;

void CALLBACK take_report(ULONG reason, const LoaderReport* report, void* /*context*/) {
    auto describe = [&]() -> tracking::MappedFile {
        Extent extent = Extent::of(report->module);
        auto image = reason == kLoaded ? tracking::image_at(::GetCurrentProcess(), extent.start)
                                       : std::nullopt;
        if (!image) return {.start = extent.start, .size = extent.size};
        image->path =
            plain_path(narrow({report->path->units, report->path->bytes / sizeof(wchar_t)}));
        return *std::move(image);
    };
    LoaderLog::report(std::ref(describe));
}

}  // namespace

void LoaderLog::ask_for_reports() { listen_to_loader(take_report); }

}  // namespace sonde::in_process
