#include "sonde/perf/event.hpp"

#include <sys/ioctl.h>

#include <charconv>
#include <utility>

#include "perf/diagnosis.hpp"

namespace sonde::perf {

Result<Event> Event::open(perf_event_attr attributes, Target target, Kernel& kernel) {
    attributes.size = sizeof attributes;
    int descriptor =
        kernel.open(attributes, target.pid, target.cpu, -1,
                    PERF_FLAG_FD_CLOEXEC | (target.is_cgroup ? PERF_FLAG_PID_CGROUP : 0));
    if (descriptor < 0) return explain_open_failure(-descriptor, attributes, target, kernel);
    return Event(kernel, descriptor, Layout::of(attributes));
}

Event::Event(Kernel& kernel, int descriptor, const Layout& layout) noexcept
    : kernel_(&kernel), descriptor_(descriptor), layout_(layout) {}

Event::Event(Event&& other) noexcept : kernel_(other.kernel_) { *this = std::move(other); }

Event& Event::operator=(Event&& other) noexcept {
    std::swap(kernel_, other.kernel_);
    std::swap(descriptor_, other.descriptor_);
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

Result<Reading> Event::read() const {
    std::array<uint64_t, 5> values{};
    long status = kernel_->read(descriptor_, values);
    if (status < 0) return plain_failure("reading a perf_event", static_cast<int>(-status));
    size_t next = 1;
    auto field = [&](uint64_t flag) {
        return (layout_.read_format & flag) != 0 ? values[next++] : 0;
    };
    return Reading{values[0], field(PERF_FORMAT_TOTAL_TIME_ENABLED),
                   field(PERF_FORMAT_TOTAL_TIME_RUNNING), field(PERF_FORMAT_ID),
                   field(PERF_FORMAT_LOST)};
}

Result<> Event::map_ring(size_t size) {
    size_t page = kernel_->page_size();
    void* address = nullptr;
    int status = kernel_->map(descriptor_, page + size, &address);
    if (status < 0) return explain_map_failure(-status, size);
    mapping_ = {static_cast<uint8_t*>(address), page + size};
    ring_ = Ring(static_cast<perf_event_mmap_page*>(address), mapping_.subspan(page));
    return {};
}

Result<std::vector<int>> online_cpus(Kernel& kernel) {
    constexpr const char* kPath = "/sys/devices/system/cpu/online";
    std::string text = kernel.setting(kPath).value_or("");  // Such as "0-3,8".
    std::vector<int> cpus;
    const char* end = text.data() + text.size();
    for (const char* at = text.data(); at < end; at++) {
        int first = 0;
        at = std::from_chars(at, end, first).ptr;
        int last = first;
        if (at < end && *at == '-') at = std::from_chars(at + 1, end, last).ptr;
        for (int cpu = first; cpu <= last; cpu++) cpus.push_back(cpu);
    }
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
