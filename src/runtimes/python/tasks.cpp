#include "runtimes/python/tasks.hpp"

#include <algorithm>

#include "runtimes/python/objects.hpp"

namespace sonde::runtimes::python {
namespace {

constexpr size_t kMostTasks = 1 << 20;
constexpr size_t kDeepestAwaiting = 1 << 12;
// How far these fields of a task lie before its node in the list.
constexpr uint64_t kCoroutineBeforeNode = 3 * uint64_t{kWord};
constexpr uint64_t kNameBeforeNode = 2 * uint64_t{kWord};

class TaskReader {
public:
    TaskReader(Memory& memory, const Layout& layout, CodeCache& codes)
        : memory_(memory), layout_(layout), codes_(codes) {}

    /// The list is among the private fields that follow the thread's state. Those move between
    /// releases, so it is recognized by what it holds. 0 if it is empty.
    Address find_list(Address thread) {
        constexpr uint64_t kFarthest = 512;
        for (uint64_t offset = 0; offset < kFarthest; offset += kWord) {
            Address head = thread + layout_.thread_size + offset;
            Address first = memory_.word(head);
            if (first == head || memory_.word(first + kWord) != head) continue;
            for (Address node : nodes_of(head)) {
                if (is_generator(memory_.word(node - kCoroutineBeforeNode))) return head;
            }
        }
        return 0;
    }

    std::vector<Address> nodes_of(Address head) {
        std::vector<Address> nodes;
        boost::unordered_flat_set<Address> seen{head, 0};
        for (Address node = memory_.word(head);
             seen.insert(node).second && nodes.size() < kMostTasks; node = memory_.word(node))
            nodes.push_back(node);
        return nodes;
    }

    /// Nothing if the task runs, or keeps changing while it is read.
    std::optional<Task> read(Address node) {
        constexpr int kTries = 8;
        auto place_of = [](const Frame& frame) {
            return std::pair(frame.identity.address, frame.position);
        };
        std::vector<Frame> frames = read_frames(node);
        for (int i = 0; i < kTries && !frames.empty(); i++) {
            std::string name = read_name(memory_.word(node - kNameBeforeNode));
            std::vector<Frame> again = read_frames(node);
            if (std::ranges::equal(frames, again, {}, place_of, place_of))
                return Task{node, std::move(name), std::move(frames)};
            frames = std::move(again);
        }
        return std::nullopt;
    }

private:
    bool is_generator(Address object) {
        std::string type = objects_.type_name(object);
        return type == "coroutine" || type == "generator" || type == "async_generator";
    }

    /// Each of these types has what it drives as its first field.
    Address unwrap(Address object) {
        constexpr std::array<std::string_view, 4> kWrappers{
            "anext_awaitable", "async_generator_asend", "async_generator_athrow",
            "coroutine_wrapper"};
        for (std::string_view wrapper : kWrappers) {
            if (objects_.type_name(object) == wrapper)
                object = memory_.word(object + layout_.object_size());
        }
        return object;
    }

    std::vector<Frame> read_frames(Address node) {
        // A generator's states. The lower ones are suspended too, and the higher ones are not.
        constexpr int8_t kAwaiting = -1;
        std::vector<Frame> frames;
        Address generator = memory_.word(node - kCoroutineBeforeNode);
        while (frames.size() < kDeepestAwaiting && is_generator(generator)) {
            auto state = memory_.fields(generator + layout_.generator_state, 1).at<int8_t>(0);
            if (state > kAwaiting) return {};
            Address frame = generator + layout_.generator_frame;
            frames.push_back(Frame::read(memory_, layout_, codes_,
                                         memory_.fields(frame, layout_.frame_extent()), nullptr));
            if (state != kAwaiting) break;
            generator = unwrap(memory_.word(memory_.word(frame + layout_.frame_stack_top) - kWord) &
                               kWithoutTag);
        }
        return frames;
    }

    /// Until somebody asks for its name, a task has only its number.
    std::string read_name(Address name) {
        if (objects_.type_name(name) != "int") return objects_.string(name).value_or("");
        return format(
            "Task-{}",
            memory_.fields(name + layout_.integer_digits, sizeof(uint32_t)).at<uint32_t>(0));
    }

    Memory& memory_;
    const Layout& layout_;
    CodeCache& codes_;
    Objects objects_{memory_, layout_};
};

}  // namespace

std::vector<Task> read_tasks(Memory& memory, const Layout& layout, CodeCache& codes,
                             const ThreadState& thread) {
    TaskReader reader(memory, layout, codes);
    Address list = layout.generator_frame != 0 ? reader.find_list(thread.address) : 0;
    std::vector<Task> tasks;
    for (Address node : reader.nodes_of(list)) {
        if (auto task = reader.read(node)) tasks.push_back(*std::move(task));
    }
    return tasks;
}

}  // namespace sonde::runtimes::python
