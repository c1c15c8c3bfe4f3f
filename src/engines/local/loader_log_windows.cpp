#include "engines/local/imports_windows.hpp"
#include "engines/local/loader_log.hpp"
#include "trace/system_windows.hpp"
#include "trace/win32.hpp"

namespace sonde::engines::local {
namespace {

using namespace windows;

void CALLBACK take_report(ULONG reason, const LoaderReport* report, void* /*context*/) {
    auto describe = [&]() -> trace::MappedFile {
        Extent extent = Extent::of(report->module);
        auto image =
            reason == kLoaded ? trace::image_at(::GetCurrentProcess(), extent.start) : std::nullopt;
        if (!image) return {.start = extent.start, .size = extent.size};
        image->path =
            plain_path(narrow({report->path->units, report->path->bytes / sizeof(wchar_t)}));
        return *std::move(image);
    };
    LoaderLog::report(std::ref(describe));
}

}  // namespace

void LoaderLog::ask_for_reports() { listen_to_loader(take_report); }

}  // namespace sonde::engines::local
