#pragma once

#include <functional>

#include "base/stream.hpp"

namespace sonde {

bool is_gzip(Bytes head);

/// Compresses what `write` produces into `output`.
Result<> write_gzip(Output& output, const std::function<Result<>(Output&)>& write);

/// Lets `read` consume the decompressed `input`. Past its first kGzipFreeSize bytes, content more
/// than kMaxGzipRatio times its compressed size is refused: real profiles stay below 50 times.
/// Input that is cut short gives `read` what it holds, and then fails.
Result<> read_gzip(Input& input, const std::function<Result<>(Input&)>& read);
constexpr uint64_t kGzipFreeSize = 16 * kMiB;
constexpr uint64_t kMaxGzipRatio = 500;

/// Decompresses a zlib stream that claims to hold exactly `size` bytes.
Result<Buffer> inflate_exactly(Bytes compressed, uint64_t size);

}  // namespace sonde
