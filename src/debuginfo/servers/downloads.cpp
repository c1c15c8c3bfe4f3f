#include "debuginfo/servers/downloads.hpp"

#include <algorithm>
#include <cerrno>
#include <random>

#include "debuginfo/servers/cache.hpp"
#include "debuginfo/servers/fetch.hpp"
#include "os/files/leftovers.hpp"
#include "os/files/own_files.hpp"
#include "os/files/paths.hpp"
#include "os/files/replacement.hpp"

namespace sonde::debuginfo {
namespace {

using SourcePointer = std::shared_ptr<object::Source>;

/// Profiles keep their warnings, and are passed around.
std::string without_credentials(std::string url) {
    size_t scheme = url.find("://");
    size_t start = scheme == std::string::npos ? 0 : scheme + 3;
    size_t at = url.substr(0, url.find('/', start)).rfind('@');
    return at == std::string::npos ? url : url.erase(start, at + 1 - start);
}

/// Has no name once it goes, unless it was moved.
struct Partial {
    File file;
    std::string path;
    ~Partial() { remove_file(path); }
};

/// A download has no mark of Sonde's inside it, so a receipt beside it proves that Sonde wrote it.
std::string receipt_path(const std::string& path) {
    return format("{}/.{}.sonde", folder_name(path), base_name(path));
}

std::string receipt_for(const FileStatus& status) {
    return format("{} {}\n", status.size, status.modified);
}

bool has_receipt(const File& file) {
    auto status = file.status();
    auto receipt = open_regular(receipt_path(file.path()));
    auto text = receipt ? read_up_to(*receipt, kKiB) : receipt.error();
    return status && text && as_text(*text) == receipt_for(*status);
}

/// Takes a new download into one of Sonde's own folders.
void admit(const std::string& folder, const std::string& path, const FileStatus& status) {
    std::ignore = replace_file(receipt_path(path), Durability::kCache, [&](Output& file) {
        return file.write(as_bytes(receipt_for(status)));
    });
    for (const std::string& removed : prune(folder, Downloads::kCapacity, has_receipt))
        remove_file(receipt_path(removed));
}

}  // namespace

bool is_plain_name(std::string_view name) {
    return !name.empty() && name.size() < 240 && name != "." && name != ".." &&
           std::ranges::none_of(
               name, [](uint8_t c) { return c < ' ' || c == '/' || c == '\\' || c == ':'; });
}

SourcePointer Downloads::get(const Wanted& wanted) {
    const Options::Servers& servers = wanted.servers;
    if ((servers.urls.empty() && servers.cache.empty()) ||
        !std::ranges::all_of(wanted.path, is_plain_name))
        return nullptr;
    std::string folder =
        servers.cache.empty() ? private_folder(cache_folder(wanted.kind)) : servers.cache;
    std::string cached = folder;
    std::string tail;
    for (const std::string& part : wanted.path) {
        if (!folder.empty()) cached += "/" + part;
        tail += "/" + url_encoded(part);
    }
    if (auto source = object::Source::open(cached); source && wanted.is_right(*source))
        return *source;

    for (const std::string& server : servers.urls) {
        if (is_interrupted_ || failed_.contains(server)) continue;
        auto source =
            download(wanted, server.substr(0, server.find_last_not_of('/') + 1) + tail, cached);
        if (source && *source && servers.cache.empty() && !folder.empty())
            admit(folder, cached, (*source)->status());
        if (source && *source) return *source;
        if (source) continue;
        failed_.insert(server);
        is_interrupted_ = source.error().code == EINTR;
        warnings_.push_back(format("no more symbols from {}: {}", without_credentials(server),
                                   source.error().message));
    }
    return nullptr;
}

Result<SourcePointer> Downloads::download(const Wanted& wanted, const std::string& url,
                                          const std::string& cached) {
    Partial partial;
    // In the cache's own folder, so that a file that the server lacks leaves no folders behind.
    std::string root = cached;
    for (size_t i = 0; i < wanted.path.size(); i++) root = std::string(folder_name(root));
    if (cached.empty()) {
        SONDE_ASSIGN(partial.file, File::in_memory("download"));
    } else {
        make_folders(root);
        remove_leftovers(root, kDraftLifetime, is_draft_name);
        std::string path = format("{}/.sonde-{:08x}.tmp", root, std::random_device()());
        SONDE_ASSIGN(partial.file, File::create(path, File::Access::kUsual));
        partial.path = path;
    }
    std::string task = format("downloading symbols for {}", printable(wanted.title));
    SONDE_ASSIGN(
        bool is_there,
        fetch({url, timeout_seconds_, kMaxFileSize,
               [&](uint64_t done, uint64_t total) { feedback_.progress(task, done, total); }},
              partial.file));
    if (!is_there) return SourcePointer();
    SONDE_ASSIGN(SourcePointer source, object::Source::of(std::move(partial.file)));
    if (!wanted.is_right(source)) {
        warnings_.push_back(
            format("{} is not the file that was asked for", without_credentials(url)));
        return SourcePointer();
    }
    if (cached.empty()) return source;
    make_folders(std::string(folder_name(cached)));
    SONDE_TRY(rename_file(partial.path, cached));
    return object::Source::open(cached);
}

}  // namespace sonde::debuginfo
