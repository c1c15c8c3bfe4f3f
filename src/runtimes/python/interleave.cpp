#include "runtimes/python/interleave.hpp"

#include <algorithm>
#include <utility>

namespace sonde::runtimes::python {

using journal::WalkEnd;
using Origin = NativeFrame::Origin;

bool Interleaver::is_loop(const NativeFrame& frame) const {
    // A stray byte can look like a jump, but not this many that lead to one function.
    constexpr ptrdiff_t kLeastJumps = 8;
    if (frame.origin != Origin::kRuntime || frame.function == 0) return false;
    const std::vector<Address>& targets = options_.jump_targets;
    return frame.function == options_.loop || loop_parts_.contains(frame.function) ||
           std::ranges::lower_bound(targets, frame.function_end) -
                   std::ranges::lower_bound(targets, frame.function) >=
               kLeastJumps;
}

bool Interleaver::runs_python(std::span<const NativeFrame> natives) const {
    return std::ranges::any_of(natives, [&](const NativeFrame& frame) { return is_loop(frame); });
}

bool Interleaver::is_shown(size_t index, const Input& input) const {
    if (options_.mode != Mode::kMixed) return options_.mode == Mode::kFull;
    // Without Python frames, the interpreter is all that there is to see.
    if (input.frames.empty()) return true;
    // Generated code that the interpreter calls is its own: the JIT's, or a trampoline of -X perf.
    while (index > 0 && input.natives[index].origin == Origin::kJit) index--;
    const NativeFrame& frame = input.natives[index];
    return frame.origin != Origin::kRuntime || (options_.is_embedded && !is_loop(frame));
}

std::optional<Interleaver::Places> Interleaver::place_by_anchors(const Input& input) {
    std::span<const NativeFrame> natives = input.natives;
    Places places;
    size_t first = 1;
    for (const Activation& activation : input.activations) {
        auto holds_anchor = [&](size_t i) {
            return natives[i].origin == Origin::kRuntime &&
                   natives[i].stack_pointer <= activation.anchor &&
                   activation.anchor < natives[i - 1].stack_pointer;
        };
        size_t next = places.size() + 1;
        bool runs_nothing = next < input.activations.size() &&
                            input.activations[next].first_frame == activation.first_frame;
        size_t place = first;
        while (place < natives.size() && !holds_anchor(place)) place++;
        if (place < natives.size()) {
            loop_parts_.insert(natives[place].function);
            first = place + 1;
            places.push_back(first);
        } else if (first == 1 && (input.end != WalkEnd::kRoot || runs_nothing)) {
            // It is in the part that was cut, or is only a mark at the base of the frames.
            places.push_back(0);
        } else {
            return std::nullopt;
        }
    }
    return places;
}

std::optional<Interleaver::Places> Interleaver::place_by_counting(const Input& input) const {
    Places places;
    for (size_t i = 0; i < input.natives.size(); i++) {
        if (is_loop(input.natives[i])) places.push_back(i + 1);
    }
    size_t count = input.activations.size();
    // The last call may not have linked its frame yet, or no longer.
    if (places.size() == count + 1) places.pop_back();
    // Where the root is missing, only the leaf is left to count from.
    if (input.end != WalkEnd::kRoot && places.size() < count)
        places.insert(places.begin(), count - places.size(), 0);
    return places.size() == count ? std::optional(std::move(places)) : std::nullopt;
}

// The collector's functions have no names in a stripped Python, so they are learnt: they hardly
// ever run while its flag is clear. The flag is also set while other threads run beside a finalizer
// that waits, so among several threads, a function must have been seen in other collections too.
size_t Interleaver::find_collector(const Input& input, size_t first) {
    constexpr uint64_t kLeastRatio = 4;
    constexpr uint64_t kLeastCollections = 3;
    size_t found = input.natives.size();
    if (input.collecting == Collecting::kAnotherThread) return found;
    if (input.collecting == Collecting::kNobody) collection_++;
    for (size_t i = input.natives.size(); i-- > first;) {
        if (input.natives[i].origin != Origin::kRuntime) continue;
        Sightings& seen = sightings_[input.natives[i].function];
        if (input.collecting == Collecting::kNobody) {
            seen.outside++;
            continue;
        }
        seen.inside++;
        if (std::exchange(seen.last_collection, collection_) != collection_) seen.collections++;
        if (seen.inside > kLeastRatio * seen.outside &&
            (input.collecting == Collecting::kThisThread || seen.collections >= kLeastCollections))
            found = i;
    }
    return found;
}

WalkEnd Interleaver::merge(const Input& input, std::vector<tracking::MixedFrame>& merged) {
    size_t native = 0;
    size_t frame = 0;
    auto add_natives = [&](size_t end) {
        for (; native < end; native++) {
            // The JIT's code does not keep its frame's line up to date.
            if (native > 0 && input.natives[native].origin == Origin::kJit && !merged.empty() &&
                is_loop(input.natives[native - 1]))
                merged.back().is_approximate = true;
            if (is_shown(native, input)) merged.push_back({input.natives[native].address});
        }
    };
    auto add_frames = [&](size_t end) {
        for (; frame < end; frame++) {
            if (input.frames[frame].script) merged.push_back(input.frames[frame]);
        }
    };
    bool has_anchors = !input.activations.empty() && input.activations[0].anchor != 0;
    std::optional<Places> places = has_anchors ? place_by_anchors(input) : place_by_counting(input);
    if (!places) {
        add_frames(input.frames.size());
        return WalkEnd::kUnpaired;
    }
    for (size_t i = 0; i < places->size(); i++) {
        add_frames(input.activations[i].first_frame);
        add_natives((*places)[i]);
    }
    add_frames(input.frames.size());

    size_t end = input.natives.size();
    if (input.waits_for_gil) {
        // How the interpreter waits is of no interest.
        while (options_.mode != Mode::kFull && end > native &&
               input.natives[end - 1].origin != Origin::kRuntime)
            end--;
        add_natives(end);
        merged.push_back(waiting_);
    } else if (size_t collector = find_collector(input, native); collector != end) {
        add_natives(collector);
        merged.push_back(collecting_);
    }
    add_natives(end);
    bool lacks_callers = input.may_lack_callers && input.end == WalkEnd::kRoot &&
                         !places->empty() &&
                         runs_python(input.natives.first(std::max<size_t>(places->front(), 1) - 1));
    return lacks_callers ? WalkEnd::kMayLackFrames : input.end;
}

}  // namespace sonde::runtimes::python
