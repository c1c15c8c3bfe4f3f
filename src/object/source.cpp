#include "object/source.hpp"

#include <algorithm>

namespace sonde::object {

Result<std::shared_ptr<Source>> Source::open(const std::string& path) {
    SONDE_ASSIGN(File file, File::open_untrusted(path));
    return of(std::move(file));
}

Result<std::shared_ptr<Source>> Source::of(File file) {
    auto source = std::make_shared<Source>();
    source->file_ = std::move(file);
    SONDE_ASSIGN(source->status_, source->file_.status());
    return source;
}

std::shared_ptr<Source> Source::in_memory(Buffer bytes) {
    auto source = std::make_shared<Source>();
    source->status_.size = bytes.size();
    source->memory_ = std::move(bytes);
    return source;
}

std::shared_ptr<Source> Source::of_process(Copy copy) {
    return of_copy(std::move(copy), {.size = UINT64_MAX});
}

std::shared_ptr<Source> Source::of_copy(Copy copy, const FileStatus& status) {
    auto source = std::make_shared<Source>();
    source->status_ = status;
    source->copy_ = std::move(copy);
    return source;
}

Result<Buffer> Source::read(FileOffset offset, uint64_t size) const {
    if (raw(offset) > status_.size || size > status_.size - raw(offset)) {
        return fail("it is truncated: it refers to data past its end");
    }
    if (size > kMaxRead) return fail("it has a section of over {} GiB", kMaxRead / kGiB);
    if (copy_) {
        Buffer bytes(size);
        if (size != 0 && !copy_(raw(offset), bytes)) return fail("its memory cannot be read");
        return bytes;
    }
    if (file() == nullptr) {
        Bytes part = Bytes(memory_).subspan(raw(offset), size);
        return Buffer(part.begin(), part.end());
    }
    Buffer bytes(size);
    SONDE_TRY(file_.read_at(offset, bytes));
    return bytes;
}

Buffer Source::read_some(uint64_t offset, uint64_t size) const {
    uint64_t left = status_.size - std::min(offset, status_.size);
    auto bytes = read(FileOffset{offset}, std::min(size, left));
    return bytes ? *std::move(bytes) : Buffer();
}

bool Source::is_unchanged() const {
    if (file() == nullptr) return true;
    auto now = file_.status();
    return now && now->size == status_.size && now->modified == status_.modified;
}

}  // namespace sonde::object
