#include "lib/stub/libraries.hpp"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

#include <climits>

#include "lib/stub/channel.hpp"
#include "lib/stub/next.hpp"

// NOLINTNEXTLINE(readability-identifier-naming, bugprone-reserved-identifier): the linker's name.
extern "C" [[gnu::visibility("hidden")]] const ElfW(Ehdr) __ehdr_start;

// NOLINTBEGIN(performance-no-int-to-ptr): the loader gives addresses as numbers.
namespace sonde::stub {
namespace {

/// What has been reported to the recorder. The loader's lock guards it.
struct Reported {
    uint64_t loads = 0;
    uint64_t unloads = 0;
    size_t count = 0;
    /// The program's own path is looked up once, since it may be deleted or out of reach later.
    std::array<char, PATH_MAX> program{};
    std::array<char, PATH_MAX> folder{};
};
constinit Reported reported;
constinit std::atomic<bool> is_report_missing = false;

std::span<const ElfW(Phdr)> segments_of(const dl_phdr_info& library) noexcept {
    return {library.dlpi_phdr, library.dlpi_phnum};
}

bool is_stub(const dl_phdr_info& library) noexcept {
    return library.dlpi_addr == reinterpret_cast<Address>(&__ehdr_start);
}

/// Empty if there is no such note. `owner` has four bytes.
std::string_view find_note(const dl_phdr_info& library, const char* owner, uint32_t type) noexcept {
    for (const auto& notes : segments_of(library)) {
        auto is_mapped = [&](const ElfW(Phdr) & load) {
            return load.p_type == PT_LOAD && (load.p_flags & PF_R) != 0 &&
                   notes.p_vaddr >= load.p_vaddr &&
                   notes.p_vaddr + notes.p_filesz <= load.p_vaddr + load.p_filesz;
        };
        if (notes.p_type != PT_NOTE || std::ranges::none_of(segments_of(library), is_mapped))
            continue;
        auto aligned = [step = notes.p_align == 8 ? uint64_t{8} : 4](uint64_t size) {
            return (size + step - 1) / step * step;
        };
        std::string_view rest(reinterpret_cast<const char*>(library.dlpi_addr + notes.p_vaddr),
                              notes.p_filesz);
        for (ElfW(Nhdr) note{}; rest.size() >= sizeof note;) {
            std::memcpy(&note, rest.data(), sizeof note);
            std::string_view content = after(rest, aligned(sizeof note + note.n_namesz));
            if (note.n_type == type && after(rest, sizeof note).starts_with({owner, 4}))
                return {content.data(), std::min<size_t>(note.n_descsz, content.size())};
            rest = after(content, aligned(note.n_descsz));
        }
    }
    return {};
}

const char* program_path() noexcept {
    std::array<char, PATH_MAX>& path = reported.program;
    // If the loader was run as the program, the exe link names the loader, so use AT_EXECFN.
    if (path[0] == '\0' &&
        (::getauxval(AT_BASE) == 0 || system_call(SYS_readlinkat, AT_FDCWD, "/proc/thread-self/exe",
                                                  path.data(), path.size() - 1) <= 0))
        Text(path).add(reinterpret_cast<const char*>(::getauxval(AT_EXECFN)));
    return path.data();
}

bool report_library(const dl_phdr_info& library, bool is_program) noexcept {
    const char* path = is_program ? program_path() : library.dlpi_name;
    bool is_vdso =
        reinterpret_cast<Address>(library.dlpi_phdr) - ::getauxval(AT_SYSINFO_EHDR) < page_size();
    if (is_vdso) path = "[vdso]";
    if (is_stub(library)) path = layout.stub;
    bool is_relative = !is_vdso && path[0] != '/' &&
                       system_call(SYS_getcwd, reported.folder.data(), reported.folder.size()) > 0;
    std::string_view build_id = find_note(library, "GNU", NT_GNU_BUILD_ID);
    struct stat status{};
    if (build_id.empty()) read_status(path, status);
    return std::ranges::all_of(segments_of(library), [&](const ElfW(Phdr) & segment) {
        if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) return true;
        uint64_t page = page_size();
        uint64_t before = segment.p_vaddr % page;
        return send(
            CodeRecord{library.dlpi_addr + segment.p_vaddr - before,
                       (before + segment.p_memsz + page - 1) / page * page,
                       segment.p_offset - before, status.st_ino, build_id.size()},
            {build_id, is_relative ? reported.folder.data() : "", is_relative ? "/" : "", path});
    });
}

/// Called for the first library only, to do all the work under the loader's lock.
int report_changes(dl_phdr_info* first, size_t /*size*/, void* /*unused*/) {
    bool is_all = reported.count == 0 || is_report_missing || first->dlpi_subs != reported.unloads;
    if (!is_all && first->dlpi_adds == reported.loads) return 1;
    note_change_of_code();
    // New libraries join the list at its end.
    struct Progress {
        size_t known;
        size_t seen = 0;
        bool has_space = true;
    } progress{is_all ? 0 : reported.count};
    visit_libraries(
        [](dl_phdr_info* library, size_t /*size*/, void* data) {
            auto& [known, seen, has_space] = *static_cast<Progress*>(data);
            if (seen >= known) has_space = has_space && report_library(*library, seen == 0);
            seen++;
            return 0;
        },
        &progress);
    is_report_missing = !progress.has_space || !send(CodeEndRecord{is_all});
    reported.loads = first->dlpi_adds;
    reported.unloads = first->dlpi_subs;
    reported.count = progress.seen;
    // The recorder must open the files before the program can delete them.
    wake_recorder();
    return 1;
}

/// A program that needs any library has libc's start-up code.
bool needs_libc(const dl_phdr_info& program, const ElfW(Phdr) & dynamic) noexcept {
    const auto* entry = reinterpret_cast<const ElfW(Dyn)*>(program.dlpi_addr + dynamic.p_vaddr);
    while (entry->d_tag != DT_NULL && entry->d_tag != DT_NEEDED) entry++;
    return entry->d_tag == DT_NEEDED;
}

}  // namespace

constinit Layout layout;

void report_libraries() noexcept {
    if (is_recording() && !assists_perf()) visit_libraries(report_changes, nullptr);
}

bool has_unreported_code() noexcept { return is_report_missing.load(std::memory_order_relaxed); }

void examine_layout() noexcept {
    visit_libraries(
        [](dl_phdr_info* library, size_t /*size*/, void* /*unused*/) {
            bool is_program = library->dlpi_name[0] == '\0';
            constexpr uint32_t kGoBuildId = 4;
            if (is_program) layout.is_go = !find_note(*library, "Go\0", kGoBuildId).empty();
            if (is_stub(*library)) layout.stub = library->dlpi_name;
            for (const auto& segment : segments_of(*library)) {
                if (segment.p_type == PT_TLS)
                    layout.thread_storage += segment.p_memsz + segment.p_align;
                if (is_program && segment.p_type == PT_DYNAMIC)
                    layout.links_libc = needs_libc(*library, segment);
            }
            return 0;
        },
        nullptr);
}

}  // namespace sonde::stub
// NOLINTEND(performance-no-int-to-ptr)

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier)
#pragma GCC visibility push(default)
extern "C" {

/// Every library's start-up code calls this gprof hook, if it is defined, before the library's
/// constructors. Interposing dlopen would be too late for the constructors, would miss what libc
/// loads internally, and would change which library's search path applies.
void __gmon_start__() { sonde::stub::report_libraries(); }

int dlclose(void* handle) noexcept {
    int result = sonde::stub::next().dlclose(handle);
    sonde::stub::report_libraries();
    return result;
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)
