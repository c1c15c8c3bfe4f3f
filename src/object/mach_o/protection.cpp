#include "object/mach_o/protection.hpp"

#include "base/byte_reader.hpp"

namespace sonde::object {
namespace {

bool grants(std::string_view entitlements, std::string_view name) {
    std::string key = format("<key>com.apple.security.cs.{}</key>", name);
    size_t at = entitlements.find(key);
    return at != std::string_view::npos &&
           trimmed(entitlements.substr(at + key.size())).starts_with("<true/>");
}

}  // namespace

Protection Protection::of(const MachO& program) {
    Protection protection = of_signature(program.source(), program.tables().signature);
    if (program.is_restricted()) protection.flags |= kRestricted;
    return protection;
}

Protection Protection::of_signature(const Source& source, Extent signature) {
    constexpr uint32_t kCodeDirectory = 0xfade0c02;
    constexpr uint32_t kEntitlements = 0xfade7171;
    constexpr uint64_t kMostBlobs = 32;
    Protection protection;
    // A magic number, a size and a count; then a type and an offset for each blob.
    Buffer index =
        source.read_some(raw(signature.start), std::min(signature.size, 12 + 8 * kMostBlobs));
    ByteReader list(index);
    list.take(8);
    for (uint64_t count = list.big_endian(4); count > 0 && list.take(4).size() == 4; count--) {
        Buffer blob = source.read_some(raw(signature.start) + list.big_endian(4), 64 * kKiB);
        ByteReader reader(blob);
        uint64_t magic = reader.big_endian(4);
        uint64_t size = reader.big_endian(4);
        if (magic == kEntitlements) protection.entitlements = as_text(reader.take(size - 8));
        if (magic == kCodeDirectory)
            protection.flags |= static_cast<uint32_t>(reader.big_endian(8));
    }
    return protection;
}

Result<> Protection::check_insertion(std::string_view path) const {
    if ((flags & kOfTheSystem) != 0)
        return fail(
            "{} is part of macOS, and System Integrity Protection lets no library into it or its "
            "children. Record a copy from elsewhere, such as Homebrew's",
            path);
    if ((flags & kRestricted) != 0)
        return fail("{} is restricted, so dyld ignores DYLD_INSERT_LIBRARIES", path);
    bool is_open =
        (flags & (kHardened | kChecksLibraries)) == 0 ||
        (grants(entitlements, "disable-library-validation") &&
         ((flags & kHardened) == 0 || grants(entitlements, "allow-dyld-environment-variables")));
    if (is_open) return {};
    return fail(
        "{} is hardened, so it loads no library of ours. Record a copy that is signed without "
        "that: codesign --force --sign - COPY",
        path);
}

std::string Protection::explain_refused_task(bool is_root) const {
    if ((flags & (kOfTheSystem | kRestricted)) != 0)
        return "System Integrity Protection shields it, even from root";
    if ((flags & kHardened) != 0 && (flags & kAllowsDebuggers) == 0)
        return "it is hardened, and lacks the entitlement com.apple.security.get-task-allow";
    if (is_root) return "macOS refuses its task port";
    return "that needs sudo. Or sign Sonde with the entitlement com.apple.security.cs.debugger, "
           "and the program with com.apple.security.get-task-allow";
}

}  // namespace sonde::object
