#include "record/journal_file.hpp"

#include <cerrno>

#include "formats/catalog/catalog.hpp"

namespace sonde::record {
namespace {

bool is_finished_journal(const std::string& path) {
    struct Ignore final : trace::EventSink {
        void write(const trace::Event& /*event*/) override {}
    } sink;
    auto file = File::open_untrusted(path);
    if (!file) return false;
    auto end = trace::read_journal(*file, sink);
    return end && end->finished;
}

}  // namespace

bool is_finished_profile(const std::string& path) {
    constexpr std::string_view kEnding = formats::kJournalEnding;
    if (path.ends_with(kEnding))
        return formats::format_for(path.substr(0, path.size() - kEnding.size())) == nullptr &&
               is_finished_journal(path);
    constexpr std::array<std::string_view, 4> kReadable{"firefox", "pprof", "collapsed", "heap"};
    const formats::Format* kind = formats::format_for(path);
    return kind != nullptr && std::ranges::count(kReadable, kind->name) != 0;
}

Result<File> create_numbered(std::string_view stem, std::string_view ending,
                             const std::function<void(const std::string&)>& when_taken) {
    constexpr int kMaxAttempts = 1000;
    for (int attempt = 0;; attempt++) {
        std::string path =
            attempt == 0 ? format("{}{}", stem, ending) : format("{}.{}{}", stem, attempt, ending);
        auto file = File::create(path, File::Access::kOwnerOnly);
        if (file || file.error().code != EEXIST || attempt == kMaxAttempts) return file;
        when_taken(path);
    }
}

Result<std::unique_ptr<JournalFile>> JournalFile::create(const std::string& output,
                                                         Feedback& feedback) {
    constexpr std::string_view kEnding = formats::kJournalEnding;
    bool is_output = output.ends_with(kEnding);
    std::string stem = output.substr(0, output.size() - (is_output ? kEnding.size() : 0));
    std::string replaces;
    SONDE_ASSIGN(
        File file, create_numbered(stem, kEnding, [&](const std::string& path) {
            if (path == output && is_finished_journal(path)) {
                replaces = path;
            } else {
                feedback.note(format(
                    "{0} is from another recording, which did not finish, and is kept. To read "
                    "it: sonde report {0}",
                    path));
            }
        }));
    return std::make_unique<JournalFile>(std::move(file), replaces);
}

Result<File> JournalFile::read_back() const { return file_.rewound(); }

Result<> JournalFile::restore() {
    SONDE_ASSIGN(FileStatus status, file_.status());
    if (!status.deleted) return {};
    auto copy = File::create(path_, File::Access::kOwnerOnly);
    if (!copy) copy = File::create(std::string(base_name(path_)), File::Access::kOwnerOnly);
    if (!copy) return copy.error();
    SONDE_ASSIGN(File original, read_back());
    for (uint64_t copied = 0; copied < status.size; copied += kMiB) {
        SONDE_ASSIGN(Buffer part, read_up_to(original, kMiB));
        SONDE_TRY(copy->write(part));
    }
    file_ = *std::move(copy);
    path_ = file_.path();
    return {};
}

Result<> JournalFile::keep_as_output() {
    SONDE_TRY(writer_.flush());
    SONDE_TRY(restore());
    if (replaces_.empty()) return {};
    SONDE_TRY(rename_file(path_, replaces_));
    path_ = std::exchange(replaces_, {});
    return {};
}

}  // namespace sonde::record
