#include "formats/html/origin.hpp"

#include "base/text.hpp"
#include "profile/migration.hpp"

namespace sonde::formats::html {
namespace {

/// People keep their own programs in /usr/local/bin and /usr/src, so not all of /usr is here.
constexpr std::string_view kSystemPrefixes =
    "/usr/lib /usr/bin/ /usr/sbin/ /usr/include/ /usr/share/ /usr/local/lib /usr/local/include/ "
    "/usr/local/go/ /lib/ /lib64/ /bin/ /sbin/ /rustc/ /System/ /Library/ /opt/homebrew/ [vdso] "
    "<frozen <internal: node:";
constexpr std::string_view kPackageFolders =
    "/include/c++/ /lib/gcc/ /lib/clang/ /.cargo/ /.rustup/ /pkg/mod/ /site-packages/ "
    "/dist-packages/ /lib/python /lib/ruby/ /gems/ /node_modules/ /libpython /libruby :\\Windows\\ "
    "\\MSVC\\";

bool is_foreign_path(std::string_view path) {
    for (std::string_view rest = kSystemPrefixes; !rest.empty();) {
        if (path.starts_with(take_word(rest))) return true;
    }
    for (std::string_view rest = kPackageFolders; !rest.empty();) {
        if (path.find(take_word(rest)) != std::string_view::npos) return true;
    }
    return false;
}

/// Without debug info, only its name tells that a template of the program is the language's.
bool is_standard_name(std::string_view name) {
    for (std::string_view rest = "std:: __gnu_cxx:: core:: alloc::"; !rest.empty();) {
        if (name.starts_with(take_word(rest))) return true;
    }
    return false;
}

}  // namespace

Origin origin_of(const profile::Profile& profile, Index function, std::string_view short_name) {
    if (profile.cut_of(function) != nullptr) return Origin::kCut;
    auto [name, library, file] = profile.functions[function];
    if (file == 0 && profile::is_placeholder(profile.strings[name])) return Origin::kPlaceholder;
    bool is_foreign =
        file != 0 ? is_foreign_path(profile.strings[file]) : is_standard_name(short_name);
    if (library != kNone) {
        const profile::Library& binary = profile.libraries[library];
        is_foreign = is_foreign || is_foreign_path(binary.path) ||
                     category_of(binary) == profile::Category::kKernel;
    }
    return is_foreign ? Origin::kForeign : Origin::kOwn;
}

}  // namespace sonde::formats::html
