// The parsers of the kernel's text files, functions' names and cached symbols.
#include <cstdlib>

#include "debuginfo/demangle.hpp"
#include "debuginfo/readers/kernel_symbols.hpp"
#include "formats/text/names/names.hpp"
#include "tracking/system.hpp"

using namespace sonde;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    std::string_view text = as_text({data, size});
    tracking::parse_mappings(text);
    std::ignore = profile::SymbolSet::decode({data, size});
    // Not "_Z" or "_R" by themselves, which would fuzz the libraries' demanglers.
    std::string_view part = symbols::without_clone_suffix(text);
    if (!part.empty())
        debuginfo::demangle(format("_ZN{}x{}17h0123456789abcdefE", part.size() + 1, part));
    profile::SymbolSet set;
    if (text.find('_') == std::string_view::npos) {
        debuginfo::KernelSymbols::parse(text, size % 2 == 0)
            .resolve(std::array<uint64_t, 3>{0, 1, 17}, set);
    }
    std::string_view rest = text;
    std::array<std::string_view, 2> pair{take_until(rest, '\n'), rest};
    std::vector<std::string> shown = formats::short_names(pair);
    if ((shown[0] == shown[1]) != (pair[0] == pair[1])) std::abort();
    constexpr size_t kWidth = 12;
    if (formats::count_characters(formats::fitted_name(printable(text), kWidth)) > kWidth)
        std::abort();
    if (printable(text).find('\x1b') != std::string::npos) std::abort();
    return 0;
}
