#include "runtimes/ruby/interleave.hpp"

#include <algorithm>

namespace sonde::runtimes::ruby {

using Origin = NativeFrame::Origin;

/// Writes one stack. Each step takes native and control frames from the front of what is left.
class Interleaver::Merge {
public:
    Merge(Interleaver& owner, const Input& input, Mode mode,
          std::vector<tracking::MixedFrame>& merged)
        : owner_(owner), input_(input), natives_(input.natives), mode_(mode), merged_(merged) {}

    void add_controls(size_t end) {
        for (; control_ < end; control_++) {
            if (input_.frames[control_].shown.script)
                merged_.push_back(input_.frames[control_].shown);
        }
    }

    /// The Ruby frames up to the next C frame, and the native ones that run them.
    void add_activation(size_t place, size_t end) {
        add_natives(place + 1, false);
        size_t last = control_ + 1;
        while (last < input_.frames.size() && !input_.frames[last].is_c &&
               !input_.frames[last].is_entry)
            last++;
        add_controls(last);
        size_t runner = place;
        for (size_t i = place + 1; i < end && natives_[i].origin != Origin::kOther; i++) {
            if (natives_[i].origin == Origin::kJit || owner_.loops_.contains(natives_[i].function))
                runner = i;
        }
        add_natives(runner + 1, false);
        // A JIT stores its place only where somebody may ask for it.
        if (last == input_.frames.size() && natives_[runner].origin == Origin::kJit) {
            auto ruby = std::find_if(merged_.rbegin(), merged_.rend(),
                                     [](const auto& frame) { return frame.script != nullptr; });
            if (ruby != merged_.rend()) ruby->is_approximate = true;
        }
    }

    /// The C methods up to `control_end`, among the native frames up to `end`. Returns whether
    /// there was one.
    bool add_methods(size_t control_end, size_t end) {
        bool has_method = false;
        while (control_ < control_end) {
            const ControlFrame& frame = input_.frames[control_];
            size_t place = frame.is_c && frame.code != 0 ? find_function(frame.code, end) : native_;
            if (place < end && !has_method && frame.code != 0) learn_dispatchers(place);
            bool is_running = place < end && natives_[place].function == frame.code;
            add_natives(place < end ? place : after_plumbing(end), false);
            add_controls(control_ + 1);
            has_method |= frame.shown.script != nullptr;
            if (is_running) add_natives(native_ + 1, end == natives_.size() && is_last());
        }
        return has_method;
    }

    /// What the last frame has called. The interpreter's part of that shows only below a C method.
    void add_leaves(bool is_in_method) {
        if (input_.state.script) {
            size_t place = native_;
            while (place < natives_.size() && natives_[place].origin != Origin::kRuntime) place++;
            add_natives(input_.state_is_leaf && mode_ == Mode::kFull ? natives_.size() : place,
                        false);
            merged_.push_back(input_.state);
            if (input_.state_is_leaf) return;
        }
        add_natives(natives_.size(), is_in_method && !input_.state.script);
    }

    void add_natives(size_t end, bool shows_ruby) {
        for (; native_ < end; native_++) {
            bool is_plumbing = natives_[native_].origin != Origin::kOther && !shows_ruby;
            if (mode_ == Mode::kFull || (mode_ == Mode::kMixed && !is_plumbing))
                merged_.push_back({natives_[native_].address});
        }
    }

private:
    bool is_last() const {
        return std::ranges::none_of(input_.frames.subspan(control_), [](const ControlFrame& frame) {
            return frame.shown.script != nullptr;
        });
    }

    size_t find_function(Address function, size_t end) const {
        size_t place = native_;
        while (place < end && natives_[place].function != function) place++;
        return place;
    }

    void learn_dispatchers(size_t end) {
        for (size_t i = native_; i < end && natives_[i].origin == Origin::kRuntime; i++)
            owner_.dispatchers_.insert(natives_[i].function);
    }

    /// For a method whose function has not begun, or has ended in a tail call.
    size_t after_plumbing(size_t end) const {
        size_t place = native_;
        // What the method before it has called in its own library.
        while (place > 0 && place < end && natives_[place - 1].origin == Origin::kOther &&
               natives_[place].origin == Origin::kOther)
            place++;
        while (place < end && owner_.dispatchers_.contains(natives_[place].function)) place++;
        return place;
    }

    Interleaver& owner_;
    const Input& input_;
    std::span<const NativeFrame> natives_;
    Mode mode_;
    std::vector<tracking::MixedFrame>& merged_;
    size_t native_ = 0;
    size_t control_ = 0;
};

bool Interleaver::runs_ruby(std::span<const NativeFrame> natives) const {
    return std::ranges::any_of(
        natives, [&](const NativeFrame& frame) { return activators_.contains(frame.function); });
}

void Interleaver::learn(const Input& input) {
    if (!wants_tags_) return;
    std::span<const NativeFrame> natives = input.natives;
    bool has_seen_jit = false;
    for (size_t i = 0; i < natives.size(); i++) {
        const NativeFrame& native = natives[i];
        auto runs_in_it = [&](const ControlFrame& frame) {
            return !frame.is_c && frame.code >= native.function && frame.code < native.function_end;
        };
        if (native.origin == Origin::kRuntime && std::ranges::any_of(input.frames, runs_in_it))
            loops_.insert(native.function);
        // Later ones may be another library's.
        bool is_first_jit = native.origin == Origin::kJit && !std::exchange(has_seen_jit, true);
        if (!is_first_jit && !loops_.contains(native.function)) continue;
        // The nearest caller that has a handler is the activation.
        auto tag = std::ranges::lower_bound(input.tags, native.stack_pointer);
        if (tag == input.tags.end()) continue;
        size_t place = i;
        while (place > 0 && natives[place - 1].stack_pointer <= *tag) place--;
        if (place == 0 || natives[place].origin != Origin::kRuntime || natives[place].function == 0)
            continue;
        activators_.insert(natives[place].function);
    }
    wants_tags_ = activators_.empty() || loops_.empty();
}

std::vector<size_t> Interleaver::find_activations(std::span<const NativeFrame> natives) {
    std::vector<size_t> places;
    bool is_looping = true;
    for (size_t i = 0; i < natives.size(); i++) {
        if (natives[i].origin != Origin::kRuntime) continue;
        bool is_loop = loops_.contains(natives[i].function);
        bool activates = activators_.contains(natives[i].function);
        // An activation has one loop, so this one's is in a part that is not known yet.
        bool is_orphan = is_loop && is_looping && !activates;
        wants_tags_ |= is_orphan;
        if (activates || is_orphan) places.push_back(i);
        if (activates || is_loop) is_looping = is_loop;
    }
    return places;
}

bool Interleaver::merge(const Input& input, Mode mode, std::vector<tracking::MixedFrame>& merged) {
    learn(input);
    std::vector<size_t> activations = find_activations(input.natives);
    std::vector<size_t> entries;
    for (size_t i = 0; i < input.frames.size(); i++) {
        if (input.frames[i].is_entry) entries.push_back(i);
    }
    Merge merge(*this, input, mode, merged);
    // In the middle of a call or a return, the last of either may lack its partner.
    bool has_spare_entry = !input.is_cut && entries.size() == activations.size() + 1 &&
                           entries.back() + 1 == input.frames.size();
    if (has_spare_entry) entries.pop_back();
    if (activations.size() == entries.size() + 1) activations.pop_back();
    if (entries.size() < activations.size() ||
        (entries.size() > activations.size() && !input.is_cut)) {
        wants_tags_ = true;
        merge.add_controls(input.frames.size());
        return false;
    }

    // Where the root is missing, only the leaf is left to count from.
    entries.erase(entries.begin(), entries.end() - std::ssize(activations));
    size_t control_end = input.frames.size() - (has_spare_entry ? 1 : 0);
    entries.push_back(control_end);
    activations.push_back(input.natives.size());
    if (input.is_cut) merge.add_controls(entries[0]);
    bool is_in_method = merge.add_methods(entries[0], activations[0]);
    for (size_t i = 0; i + 1 < entries.size(); i++) {
        merge.add_activation(activations[i], activations[i + 1]);
        is_in_method = merge.add_methods(entries[i + 1], activations[i + 1]);
    }
    if (has_spare_entry) {
        merge.add_natives(input.natives.size(), false);
        merge.add_controls(input.frames.size());
    }
    // Without Ruby frames, as during the start, the interpreter is all that there is to see.
    merge.add_leaves(is_in_method || entries.size() == 1);
    return true;
}

}  // namespace sonde::runtimes::ruby
