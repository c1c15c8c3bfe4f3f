#pragma once

#include <array>
#include <string>
#include <utility>

#include "sonde/result.hpp"
#include "sonde/sonde.h"

/// libsonde for C++17 and later. sonde.h says what each call does; an Error's code is its
/// sonde_status.
namespace sonde {

/// Owns the process's one running profiler, and stops it when destroyed.
class Profiler {
public:
    static Result<Profiler> start(const sonde_options& options = sonde_default_options()) {
        if (Result<> started = check(sonde_start(&options)); !started) return started.error();
        return Profiler();
    }
    Profiler(Profiler&& other) noexcept : running_(std::exchange(other.running_, false)) {}
    Profiler& operator=(Profiler&& other) noexcept {
        std::swap(running_, other.running_);
        return *this;
    }
    ~Profiler() {
        if (running_) sonde_stop();
    }

    /// Unlike the destructor, it tells whether the profile was written.
    Result<> stop() { return std::exchange(running_, false) ? check(sonde_stop()) : Result<>(); }
    Result<> pause() { return check(sonde_pause()); }
    Result<> resume() { return check(sonde_resume()); }
    Result<> set_rate(double rate) { return check(sonde_set_rate(rate)); }

    Result<> write(const std::string& path, uint32_t flags = 0) {
        return check(sonde_write_file(path.c_str(), flags));
    }

    /// The bytes of a profile, with `format_name` an ending such as "pb.gz".
    Result<std::string> serialize(const char* format_name, uint32_t flags = 0) {
        std::string bytes;
        auto keep = [](void* into, const void* data, size_t size) {
            static_cast<std::string*>(into)->assign(static_cast<const char*>(data), size);
            return 0;
        };
        if (Result<> written = check(sonde_write_callback(format_name, flags, keep, &bytes));
            !written)
            return written.error();
        return bytes;
    }

    Result<sonde_stats> stats() const {
        sonde_stats counts{};
        if (Result<> read = check(sonde_get_stats(&counts, sizeof counts)); !read)
            return read.error();
        return counts;
    }

private:
    Profiler() = default;
    static Result<> check(sonde_status status) {
        return status == SONDE_OK ? Result<>() : Error{sonde_last_error(), status};
    }

    bool running_ = true;
};

/// Labels the calling thread for a scope, and then puts the earlier value back. `key` must outlive
/// it.
class ScopedLabel {
public:
    ScopedLabel(const char* key, const char* value) noexcept : key_(key) {
        sonde_get_label(key, earlier_.data());
        status_ = sonde_set_label(key, value);
    }
    ScopedLabel(const char* key, const std::string& value) noexcept
        : ScopedLabel(key, value.c_str()) {}
    ScopedLabel(const ScopedLabel&) = delete;
    ScopedLabel& operator=(const ScopedLabel&) = delete;
    ~ScopedLabel() { sonde_set_label(key_, earlier_.data()); }

    sonde_status status() const noexcept { return status_; }

private:
    const char* key_;
    std::array<char, SONDE_LABEL_VALUE_SIZE> earlier_;
    sonde_status status_;
};

/// Marks the time that a scope takes. The texts must outlive it.
class ScopedMarker {
public:
    explicit ScopedMarker(const char* name, const char* text = nullptr) noexcept
        : name_(name), text_(text) {}
    ScopedMarker(const ScopedMarker&) = delete;
    ScopedMarker& operator=(const ScopedMarker&) = delete;
    ~ScopedMarker() { sonde_mark(name_, text_, start_); }

private:
    const char* name_;
    const char* text_;
    uint64_t start_ = sonde_now();
};

/// Keeps the calling thread's allocations out of the heap profile for a scope.
class ScopedHeapIgnoring {
public:
    ScopedHeapIgnoring() noexcept { sonde_heap_begin_ignoring(); }
    ScopedHeapIgnoring(const ScopedHeapIgnoring&) = delete;
    ScopedHeapIgnoring& operator=(const ScopedHeapIgnoring&) = delete;
    ~ScopedHeapIgnoring() { sonde_heap_end_ignoring(); }
};

}  // namespace sonde
