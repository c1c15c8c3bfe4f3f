#include "os/files/file.hpp"

#include <algorithm>

namespace sonde {

Result<size_t> FileRange::read(std::span<uint8_t> into) {
    into = into.first(std::min<uint64_t>(into.size(), end_ - std::min(next_, end_)));
    SONDE_TRY(file_.read_at(FileOffset{next_}, into));
    next_ += into.size();
    return into.size();
}

Result<std::string> read_system_file(const std::string& path) {
    SONDE_ASSIGN(File file, File::open(path));
    SONDE_ASSIGN(Buffer bytes, read_up_to(file, kGiB));
    return std::string(as_text(bytes));
}

}  // namespace sonde
