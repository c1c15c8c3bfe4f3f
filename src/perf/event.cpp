#include "sonde/perf/event.hpp"

#include <sys/ioctl.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <utility>

#include "perf/abi.hpp"
#include "perf/diagnosis.hpp"
#include "perf/words.hpp"

namespace sonde::perf {

Result<Event> Event::open(perf_event_attr attributes, Target target, Kernel& kernel,
                          const Event* leader) {
    attributes.size = sizeof attributes;
    int descriptor = kernel.open(
        attributes, target.pid, target.cpu, leader != nullptr ? leader->descriptor_ : -1,
        PERF_FLAG_FD_CLOEXEC | (target.is_cgroup ? PERF_FLAG_PID_CGROUP : 0));
    if (descriptor < 0)
        return explain_open_failure(-descriptor, attributes, target, leader != nullptr, kernel);
    return Event(kernel, descriptor, target, Layout::of(attributes));
}

Event::Event(Kernel& kernel, int descriptor, Target target, const Layout& layout) noexcept
    : kernel_(&kernel), descriptor_(descriptor), target_(target), layout_(layout) {}

Event::Event(Event&& other) noexcept : kernel_(other.kernel_) { *this = std::move(other); }

Event& Event::operator=(Event&& other) noexcept {
    std::swap(kernel_, other.kernel_);
    std::swap(descriptor_, other.descriptor_);
    std::swap(target_, other.target_);
    std::swap(layout_, other.layout_);
    std::swap(mapping_, other.mapping_);
    std::swap(ring_, other.ring_);
    return *this;
}

Event::~Event() {
    if (!mapping_.empty()) kernel_->unmap(mapping_.data(), mapping_.size());
    if (descriptor_ >= 0) kernel_->close(descriptor_);
}

Result<> Event::enable() { return control(PERF_EVENT_IOC_ENABLE); }
Result<> Event::disable() { return control(PERF_EVENT_IOC_DISABLE); }

Result<> Event::share_ring(const Event& owner) {
    return control(PERF_EVENT_IOC_SET_OUTPUT, static_cast<unsigned long>(owner.descriptor_));
}

Result<> Event::control(unsigned long request, unsigned long argument) {
    int status = kernel_->control(descriptor_, request, argument);
    if (status < 0) return plain_failure("controlling a perf_event", -status);
    return {};
}

Result<Reading> Event::reading_from(const std::array<uint64_t, 5>& values, long size) const {
    if ((layout_.read_format & PERF_FORMAT_GROUP) != 0) [[unlikely]]
        return Error{"a group's leader has a reading for each member", EINVAL, Cause::kInvalid};
    if (size <= 0) [[unlikely]]
        return explain_read_failure(static_cast<int>(-size));
    size_t next = 1;
    auto field = [&](uint64_t flag) {
        return (layout_.read_format & flag) != 0 ? values[next++] : 0;
    };
    return Reading{values[0], field(PERF_FORMAT_TOTAL_TIME_ENABLED),
                   field(PERF_FORMAT_TOTAL_TIME_RUNNING), field(PERF_FORMAT_ID),
                   field(kFormatLost)};
}

Result<Readings> Event::read(std::span<uint64_t> buffer) const {
    long size = kernel_->read(descriptor_, buffer);
    if (size <= 0) return explain_read_failure(static_cast<int>(-size));
    std::span bytes(reinterpret_cast<const uint8_t*>(buffer.data()), static_cast<size_t>(size));
    return Readings{{bytes, {}}, layout_.read_format};
}

Result<> Event::map_ring(size_t size) {
    if (!mapping_.empty()) return Error{"the event has a ring already", EINVAL, Cause::kInvalid};
    size_t page = kernel_->page_size();
    if (size != 0 && (size < page || !std::has_single_bit(size))) {
        return Error{
            "a ring's size is a power of two and at least a page, unlike " + std::to_string(size),
            EINVAL, Cause::kInvalid};
    }
    void* address = nullptr;
    int status = kernel_->map(descriptor_, page + size, &address);
    if (status < 0) return explain_map_failure(-status, size);
    mapping_ = {static_cast<uint8_t*>(address), page + size};
    ring_ = Ring(static_cast<perf_event_mmap_page*>(address), mapping_.subspan(page));
    return {};
}

Result<std::vector<int>> online_cpus(Kernel& kernel) {
    constexpr const char* kPath = "/sys/devices/system/cpu/online";
    std::vector<int> cpus = parse_ranges(kernel.setting(kPath).value_or(""));
    if (cpus.empty()) return Error{std::string("cannot read ") + kPath + ". Is /sys mounted?"};
    return cpus;
}

std::optional<long> kernel_setting(const std::string& name, Kernel& kernel) {
    std::string text = kernel.setting(("/proc/sys/kernel/" + name).c_str()).value_or("");
    long value = 0;
    if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc{})
        return std::nullopt;
    return value;
}

}  // namespace sonde::perf
