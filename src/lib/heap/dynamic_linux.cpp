// libsonde-heap.so and libsonde-stub-heap.so: each function interposes on the next definition in
// the loader's search order.
#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "base/units.hpp"
#include "lib/heap/functions.hpp"
#include "lib/heap/sanitizer_linux.hpp"
#include "lib/heap/withdrawal.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming)
extern "C" [[gnu::weak]] void __tsan_init();

namespace sonde::allocation {
namespace {

void find_next() noexcept;

/// A placeholder until the real functions have been looked up. An allocation during the lookup
/// fails.
template <class Function>
struct Finder;
template <class Result, class... Parameters>
struct Finder<Result(Parameters...)> {
    template <Result (*&Next)(Parameters...)>
    static Result call(Parameters... arguments) {
        find_next();
        return Next != call<Next> ? Next(arguments...) : Result();
    }
};
template <class Result, class... Parameters>
struct Finder<Result(Parameters..., ...)> {
    template <Result (*&Next)(Parameters..., ...)>
    static Result call(Parameters... /*arguments*/, ...) {
        std::abort();  // Only mremap has this form, and no loader calls it.
    }
};

#define SONDE_DEFINE_NEXT(name, ...) \
    constinit std::add_pointer_t<__VA_ARGS__> next_##name = Finder<__VA_ARGS__>::call<next_##name>;
SONDE_ALLOCATION_FUNCTIONS(SONDE_DEFINE_NEXT)

constinit bool needs_operators = false;
constinit Address allocator_start = 0;
constinit uint64_t allocator_size = 0;

bool is_allocator_code(const void* address) noexcept {
    return reinterpret_cast<Address>(address) - allocator_start < allocator_size;
}

}  // namespace
}  // namespace sonde::allocation

#define SONDE_PREFIX ""
#define SONDE_NEXT(name) next_##name
#include "lib/core/host/allocator_check.hpp"
#include "lib/heap/interposers.hpp"
// No program links the stub.
#ifdef SONDE_IS_LINKABLE
#include "lib/heap/operator_versions.hpp"
#endif

namespace sonde::allocation {
namespace {

/// The definition of `symbol` in any loaded library but ours, also one that is not global.
void* find_anywhere(const char* symbol) {
    Dl_info own{};
    ::dladdr(reinterpret_cast<void*>(find_next), &own);
    for (size_t index = 1;; index++) {
        // The loader is locked during the listing, so each name is tried after it.
        struct Search {
            size_t left;
            std::array<char, 1024> path{};
        } search{index};
        auto visit = [](dl_phdr_info* library, size_t /*size*/, void* data) {
            auto& [left, path] = *static_cast<Search*>(data);
            if (left-- != 0) return 0;
            std::string_view(library->dlpi_name).copy(path.data(), path.size() - 1);
            return 1;
        };
        if (::dl_iterate_phdr(visit, &search) == 0) return nullptr;
        void* library = ::dlopen(search.path.data(), RTLD_LAZY | RTLD_NOLOAD);
        if (library == nullptr) continue;
        void* found = ::dlsym(library, symbol);
        ::dlclose(library);
        if (Dl_info owner{}; ::dladdr(found, &owner) != 0 && owner.dli_fbase != own.dli_fbase)
            return found;
    }
}

void* try_to_allocate(size_t size, auto... /*tag*/) {
    return entry_malloc(std::max<size_t>(size, 1));
}
void* try_to_allocate(size_t size, Alignment alignment, auto... /*tag*/) {
    void* block = nullptr;
    entry_posix_memalign(&block, std::max(raw(alignment), sizeof block), std::max<size_t>(size, 1));
    return block;
}

/// A function of the C++ runtime that is linked into the program, or null. The flags for linking
/// the first release had the program export these.
template <class Function>
Function* in_program(const char* symbol) {
    return reinterpret_cast<Function*>(::dlsym(RTLD_DEFAULT, symbol));
}

/// operator new for a process that has none but ours. Another library's is looked up only to handle
/// a failure.
template <const char* Symbol, class... Rest>
void* plain_new(size_t size, Rest... rest) {
    if (void* block = try_to_allocate(size, rest...)) return block;
    if (void* theirs = find_anywhere(Symbol))
        return reinterpret_cast<void* (*)(size_t, Rest...)>(theirs)(size, rest...);
    // A handler may throw, and nothing here could catch that.
    if ((std::is_same_v<Rest, NoThrow> || ...)) return nullptr;
    auto* get_handler = in_program<std::new_handler()>("_ZSt15get_new_handlerv");
    while (std::new_handler handler = get_handler != nullptr ? get_handler() : nullptr) {
        handler();
        if (void* block = try_to_allocate(size, rest...)) return block;
    }
    if (auto* throw_bad_alloc = in_program<void()>("_ZSt17__throw_bad_allocv")) throw_bad_alloc();
    std::abort();
}

template <class... Rest>
void plain_delete(void* block, Rest... /*rest*/) {
    entry_free(block);
}

template <class Function>
bool find(Function*& next, const char* symbol) noexcept {
    void* found = ::dlsym(RTLD_NEXT, symbol);
    if (found != nullptr) next = reinterpret_cast<Function*>(found);
    return found != nullptr;
}

/// Looks up the next definitions. It runs before there is a second thread, since starting one
/// allocates.
void find_next() noexcept {
    static constinit bool has_begun = false;
    if (std::exchange(has_begun, true)) return;
    int saved = errno;
    // A lookup that fails allocates its message.
    needs_operators = are_operators_named();
#define SONDE_FIND_C(name, ...) find(next_##name, #name);
#define SONDE_FIND_NEW(name, ...)                 \
    static constexpr char symbol##name[] = #name; \
    if (!needs_operators || !find(next_##name, #name)) next_##name = plain_new<symbol##name>;
#define SONDE_FIND_DELETE(name, ...) \
    if (!needs_operators || !find(next_##name, #name)) next_##name = plain_delete;
    SONDE_C_FUNCTIONS(SONDE_FIND_C)
    SONDE_NEW_FUNCTIONS(SONDE_FIND_NEW)
    SONDE_DELETE_FUNCTIONS(SONDE_FIND_DELETE)
    // A success clears our failures, which the host must not find in dlerror().
    find(next_malloc, "malloc");
    errno = saved;
}

int note_allocator(dl_phdr_info* library, size_t /*size*/, void* /*unused*/) {
    for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
        allocator_start = library->dlpi_addr + segment.p_vaddr;
        allocator_size = segment.p_type == PT_LOAD ? segment.p_memsz : 0;
        if (is_allocator_code(reinterpret_cast<void*>(next_malloc))) return 1;
    }
    allocator_size = 0;
    return 0;
}

/// The library is initialized first, so that it sees what other libraries' constructors allocate.
/// That is before libc has set these two, which the allocator and we need.
[[gnu::constructor(101)]] void prepare(int count, char** arguments, char** variables) {
    if (environ == nullptr) environ = variables;
    if (count > 0 && *program_invocation_short_name == '\0')
        program_invocation_short_name =
            arguments[0] + (std::string_view(arguments[0]).rfind('/') + 1);
    // Unlike the other sanitizers, ThreadSanitizer crashes if it is called before it has started.
    if (__tsan_init != nullptr) __tsan_init();
    find_next();
    // A sanitizer intercepts dl_iterate_phdr, and may not be ready for it yet.
    if (has_sanitizer()) return;
    ::dl_iterate_phdr(note_allocator, nullptr);
#define SONDE_ADDRESS(name, ...) reinterpret_cast<void*>(entry_##name),
    if (!needs_operators)
        withdraw_operators(
            std::array{SONDE_NEW_FUNCTIONS(SONDE_ADDRESS) SONDE_DELETE_FUNCTIONS(SONDE_ADDRESS)});
}

}  // namespace
}  // namespace sonde::allocation
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)

const char* sonde::lib::check_allocator() noexcept {
    // Test with a real call, since a malloc that comes before ours may forward to ours.
    auto* allocate = reinterpret_cast<void* (*)(size_t)>(::dlsym(RTLD_DEFAULT, "malloc"));
    auto* release = reinterpret_cast<void (*)(void*)>(::dlsym(RTLD_DEFAULT, "free"));
    heap::Meter before = heap::meter;
    release(allocate(1));
    if (heap::meter != before) return nullptr;
    return "the program has its own, or another library's comes first. Preload libsonde-heap "
           "before any other, or use libsonde-heap.a or sonde_heap_allocated()";
}
