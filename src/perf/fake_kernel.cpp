#include "sonde/perf/fake_kernel.hpp"

#include <sys/ioctl.h>

#include <algorithm>
#include <cerrno>

#include "perf/abi.hpp"
#include "perf/words.hpp"

namespace sonde::perf {

void FakeKernel::fail_next(Call call, int code) {
    std::scoped_lock lock(mutex_);
    failures_[call] = code;
}

std::optional<int> FakeKernel::begin(Call call) {
    calls[call]++;
    auto failure = failures_.extract(call);
    return failure ? std::optional(-failure.mapped()) : std::nullopt;
}

int FakeKernel::add(Descriptor descriptor) {
    std::scoped_lock lock(mutex_);
    if (descriptors_left == 0) return -EMFILE;
    descriptors_left--;
    descriptors_[next_descriptor_] = std::move(descriptor);
    return next_descriptor_++;
}

FakeKernel::Event* FakeKernel::event_at(int descriptor) {
    auto found = descriptors_.find(descriptor);
    return found != descriptors_.end() ? found->second.event : nullptr;
}

int FakeKernel::check_permission(const perf_event_attr& attributes, Target target) {
    long needed = target.pid == -1 || target.is_cgroup ? 0 : attributes.exclude_kernel ? 2 : 1;
    if (!is_root && kernel_setting("perf_event_paranoid", *this).value_or(2) > needed)
        return -EACCES;
    auto highest = kernel_setting("perf_event_max_sample_rate", *this);
    if (attributes.freq && highest && attributes.sample_freq > static_cast<uint64_t>(*highest))
        return -EINVAL;
    if (target.cpu != -1 && std::ranges::count(parse_ranges(files[kOnlineCpus]), target.cpu) == 0)
        return -EINVAL;
    uint32_t type = attributes.type;
    bool needs_counter =
        type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE || type == PERF_TYPE_RAW;
    bool is_unknown = type == PERF_TYPE_SOFTWARE && attributes.config >= PERF_COUNT_SW_MAX;
    return (needs_counter && !has_counters) || is_unknown ? -ENOENT : 0;
}

int FakeKernel::open(const perf_event_attr& attributes, int pid, int cpu, int group,
                     unsigned long flags) {
    std::scoped_lock lock(mutex_);
    if (auto failure = begin(Call::kOpen)) return *failure;
    if (filter_error != 0) return -filter_error;
    if ((flags & ~(PERF_FLAG_FD_CLOEXEC | PERF_FLAG_PID_CGROUP)) != 0) return -EINVAL;
    Target target{pid, cpu, (flags & PERF_FLAG_PID_CGROUP) != 0};
    if (int status = check_permission(attributes, target); status < 0) return status;
    if (group != -1 && event_at(group) == nullptr) return -EBADF;
    int descriptor = add({});
    if (descriptor < 0) return descriptor;
    Event& event = events.emplace_back();
    event.attributes = attributes;
    event.target = target;
    event.leader = group != -1 ? event_at(group) : &event;
    event.is_enabled = !attributes.disabled;
    event.reading.id = events.size();
    event.kernel_ = this;
    descriptors_[descriptor].event = event.output_ = &event;
    return descriptor;
}

void FakeKernel::close(int descriptor) {
    std::scoped_lock lock(mutex_);
    if (Event* event = event_at(descriptor)) event->is_open = event->is_enabled = false;
    descriptors_left += descriptors_.erase(descriptor);
}

int FakeKernel::map(int descriptor, size_t size, void** address) {
    std::scoped_lock lock(mutex_);
    if (auto failure = begin(Call::kMap)) return *failure;
    Event* event = event_at(descriptor);
    if (event == nullptr) return -EBADF;
    if (event->attributes.inherit && event->target.cpu == -1) return -EINVAL;
    if (size > lockable) return -EPERM;
    lockable -= size;
    event->memory_.assign(size / kWord, 0);
    *address = event->memory_.data();
    return 0;
}

void FakeKernel::unmap(void* address, size_t size) {
    std::scoped_lock lock(mutex_);
    lockable += size;
    for (Event& event : events) {
        if (event.memory_.data() == address) event.memory_ = std::vector<uint64_t>();
    }
}

int FakeKernel::control(int descriptor, unsigned long request, unsigned long argument) {
    std::scoped_lock lock(mutex_);
    if (auto failure = begin(Call::kControl)) return *failure;
    Event* event = event_at(descriptor);
    if (event == nullptr) return -EBADF;
    if (request == PERF_EVENT_IOC_SET_OUTPUT) {
        Event* owner = event_at(static_cast<int>(argument));
        if (owner == nullptr || owner->target.cpu != event->target.cpu) return -EINVAL;
        event->output_ = owner;
        return 0;
    }
    bool resets = request == PERF_EVENT_IOC_RESET;
    if (!resets && request != PERF_EVENT_IOC_ENABLE && request != PERF_EVENT_IOC_DISABLE)
        return -ENOTTY;
    for (Event& other : events) {
        bool is_meant =
            (argument & PERF_IOC_FLAG_GROUP) != 0 ? other.leader == event->leader : &other == event;
        if (is_meant && resets) other.reading.raw_count = 0;
        if (is_meant && !resets) other.is_enabled = request == PERF_EVENT_IOC_ENABLE;
    }
    return 0;
}

long FakeKernel::read(int descriptor, std::span<uint64_t> values) {
    std::scoped_lock lock(mutex_);
    if (auto failure = begin(Call::kRead)) return *failure;
    auto found = descriptors_.find(descriptor);
    if (found == descriptors_.end()) return -EBADF;
    const Event* event = found->second.event;
    if (event == nullptr)
        return std::exchange(found->second.is_woken, false) ? long{kWord} : -EAGAIN;
    uint64_t format = event->attributes.read_format;
    std::vector<Reading> readings;
    for (const Event& other : events) {
        if ((format & PERF_FORMAT_GROUP) != 0 ? other.is_open && other.leader == event->leader
                                              : &other == event)
            readings.push_back(other.reading);
    }
    std::vector<uint8_t> record = RecordBytes(0).readings(readings, format).done();
    size_t size = record.size() - sizeof(perf_event_header);
    if (size > values.size_bytes()) return -ENOSPC;
    std::memcpy(values.data(), record.data() + sizeof(perf_event_header), size);
    return static_cast<long>(size);
}

short FakeKernel::readiness(int descriptor) {
    if (descriptor < 0) return 0;
    auto found = descriptors_.find(descriptor);
    if (found == descriptors_.end()) return POLLNVAL;
    const Descriptor& entry = found->second;
    if (entry.event != nullptr && entry.event->is_hung_up_) return POLLHUP;
    // As with the real one, asking takes the news away.
    bool is_ready = entry.event != nullptr ? std::exchange(entry.event->output_->has_news_, false)
                                           : entry.is_woken;
    for (int member : entry.members) is_ready = readiness(member) != 0 || is_ready;
    return is_ready ? POLLIN : 0;
}

int FakeKernel::poll(std::span<pollfd> descriptors, int timeout_ms) {
    std::unique_lock lock(mutex_);
    if (auto failure = begin(Call::kPoll)) return *failure;
    int ready = 0;
    auto any_is_ready = [&] {
        for (pollfd& entry : descriptors) {
            entry.revents = readiness(entry.fd);
            ready += entry.revents != 0 ? 1 : 0;
        }
        return ready != 0;
    };
    if (timeout_ms < 0) {
        changed_.wait(lock, any_is_ready);
    } else {
        changed_.wait_for(lock, std::chrono::milliseconds(timeout_ms), any_is_ready);
    }
    return ready;
}

std::optional<std::string> FakeKernel::setting(const char* path) {
    auto found = files.find(path);
    return found == files.end() ? std::nullopt : std::optional(found->second);
}

int FakeKernel::list(const char* folder, std::vector<std::string>& names) {
    std::string prefix = std::string(folder) + "/";
    int status = -ENOENT;
    for (const auto& [path, content] : files) {
        if (!path.starts_with(prefix)) continue;
        std::string_view rest = std::string_view(path).substr(prefix.size());
        std::string name(cut_at(rest, '/'));
        if (std::ranges::count(names, name) == 0) names.push_back(name);
        status = 0;
    }
    return status;
}

int FakeKernel::open_folder(const char* folder) {
    std::vector<std::string> names;
    int status = list(folder, names);
    return status < 0 ? status : add({});
}

int FakeKernel::open_waker() { return add({}); }

void FakeKernel::wake(int waker) {
    std::scoped_lock lock(mutex_);
    descriptors_.at(waker).is_woken = true;
    changed_.notify_all();
}

int FakeKernel::open_set(std::span<const pollfd> members) {
    Descriptor set;
    for (const pollfd& member : members) set.members.push_back(member.fd);
    return add(std::move(set));
}

void FakeKernel::remove_from_set(int set, int member) {
    std::scoped_lock lock(mutex_);
    std::erase(descriptors_.at(set).members, member);
}

uint64_t FakeKernel::read_hardware_counter(uint32_t number) {
    return hardware_counter ? hardware_counter(number) : 0;
}

}  // namespace sonde::perf
