"""Reads the Firefox Profiler's processed format without any of Sonde's code."""
import collections
import gzip
import itertools
import json
import math

IN_KERNEL = "[kernel]"
UNSAMPLED = {
    IN_KERNEL,
    "[cut: ended before its next sample]",
    "[cut: a stop could do harm]",
    "[cut: its sandbox may forbid sampling]",
    "[cut: no permission to sample]",
    "[cut: no room for the sample]",
    "[cut: the sampling signal is blocked]",
    "[cut: sampling was throttled]",
    "[cut: starting, before sampling could begin]",
    "[cut: exiting, or too short to be seen]",
    "[cut: missed by the samples]",
    "[cut: in short bursts between samples]",
}


def share_tolerance(expected_samples, share=0.5):
    """4.5 standard deviations of a share among that many independent samples of equal weight."""
    return 4.5 * math.sqrt(share * (1 - share) / expected_samples)


def has_run(stack, run):
    """Whether the stack has these functions one directly below the other."""
    return not run or any(
        name == run[0] and stack[i : i + len(run)] == run for i, name in enumerate(stack)
    )


def is_cut(stack):
    return bool(stack) and stack[0].startswith("[cut: ")


def having(count, *places):
    """A goal for `record_until`: that many samples in each function, or tuple of functions."""
    runs = [place if isinstance(place, tuple) else (place,) for place in places or [()]]
    return lambda profile: all(profile.count(*run) >= count for run in runs)


class Profile:
    def __init__(self, path):
        data = path.read_bytes()
        self.json = json.loads(gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data)
        self.shared = self.json.get("shared", {})
        self.threads = self.json["threads"]

    def frame_stacks(self, thread, rows=None):
        """Maps tuples of frame numbers, root first, to their weight.

        `rows` are pairs of a stack's number and a weight, by default those of the thread's samples.
        """
        table = {**self.shared, **thread}["stackTable"]
        parents = table.get("prefix") or [
            i - back if back else None for i, back in enumerate(table.get("prefixOffset", []))
        ]
        weights = collections.Counter()
        if rows is None:
            rows = zip(thread["samples"]["stack"], thread["samples"]["weight"])
        for index, weight in rows:
            # With only a few binary digits after the point, sums do not depend on their order.
            weights[index] += (
                weight if isinstance(weight, int) else round(weight * 2**24) / 2**24
            )
        stacks = collections.Counter()
        for index, weight in weights.items():
            frames = []
            while index is not None:
                frames.append(table["frame"][index])
                index = parents[index]
            stacks[tuple(reversed(frames))] += weight
        return stacks

    def name(self, frame):
        function = self.shared["frameTable"]["func"][frame]
        return self.shared["stringArray"][self.shared["funcTable"]["name"][function]]

    def category(self, frame):
        return self.json["meta"]["categories"][self.shared["frameTable"]["category"][frame]]["name"]

    def stacks(self, process=None):
        """Maps tuples of names, root first and without the kernel's, to their weight."""
        stacks = collections.Counter()
        for thread in self.threads:
            if process in (None, thread["processName"]):
                for frames, weight in self.frame_stacks(thread).items():
                    stacks[self.user_stack(frames)] += weight
        return stacks

    def user_stack(self, frames):
        if len(frames) == 1 and self.name(frames[0]) == IN_KERNEL:
            return (IN_KERNEL,)
        # The last frame of a wait has a category of its own.
        in_user_mode = itertools.takewhile(lambda frame: self.category(frame) != "Kernel", frames)
        return tuple(map(self.name, in_user_mode))

    def tally(self, thread, numbers):
        """How often each tuple of names occurs among these numbers of the thread's stacks."""
        stacks = collections.Counter()
        for frames, count in self.frame_stacks(thread, ((n, 1) for n in numbers)).items():
            stacks[self.user_stack(frames)] += count
        return stacks

    def counts(self):
        """Like `stacks`, but with the number of samples, whatever their weights."""
        tallies = (self.tally(thread, thread["samples"]["stack"]) for thread in self.threads)
        return sum(tallies, collections.Counter())

    def taken(self, pid=None):
        """How many samples were really taken. Time without samples has rows too."""
        threads = (thread for thread in self.threads if pid in (None, thread["pid"]))
        tallies = (self.tally(thread, thread["samples"]["stack"]) for thread in threads)
        return sum(n for tally in tallies for s, n in tally.items() if not UNSAMPLED & set(s[:1]))

    def during(self, function):
        """Like `counts`, from each thread's first sample in the function to its last.

        That leaves out starting and exiting, where a stack may rightly be cut.
        """
        has_it = self.rows_with(function)
        stacks = collections.Counter()
        for thread in self.threads:
            numbers = thread["samples"]["stack"]
            if inside := [i for i, n in enumerate(numbers) if n is not None and has_it[n]]:
                stacks += self.tally(thread, numbers[inside[0] : inside[-1] + 1])
        return collections.Counter({s: n for s, n in stacks.items() if not UNSAMPLED & set(s[:1])})

    def assert_whole(self, *run):
        """For a program that calls the last function once: all samples from then have the run."""
        stacks = self.during(run[-1])
        assert stacks, f"no sample has {run[-1]}: {self.counts().most_common(3)}"
        assert [stack for stack in stacks if is_cut(stack) or not has_run(stack, run)] == []

    def assert_called(self, *run):
        """Some samples have the last function, and all of those are whole and have the run."""
        stacks = [stack for stack in self.counts() if run[-1] in stack]
        assert stacks, f"no sample has {run[-1]}: {self.counts().most_common(3)}"
        assert [stack for stack in stacks if is_cut(stack) or not has_run(stack, run)] == []

    def threads_with(self, function):
        """Those that have a sample in the function."""
        has_it = self.rows_with(function)
        return [
            thread
            for thread in self.threads
            if any(n is not None and has_it[n] for n in thread["samples"]["stack"])
        ]

    def weight(self, *run, process=None):
        """Of the stacks that have these functions one directly below the other."""
        return sum(weight for stack, weight in self.stacks(process).items() if has_run(stack, run))

    def own_weight(self, function):
        """Of the stacks that end in the function, and not in the kernel below it."""
        return sum(
            weight
            for thread in self.threads
            for frames, weight in self.frame_stacks(thread).items()
            if frames and self.name(frames[-1]) == function
        )

    def rows_with(self, function):
        """For each row of the stack table, whether that stack has the function."""
        table = self.shared["stackTable"]
        has_it = []
        for row, (frame, back) in enumerate(zip(table["frame"], table["prefixOffset"])):
            has_it.append(function in (None, self.name(frame)) or (back and has_it[row - back]))
        return has_it

    def count(self, function=None, *callees):
        """Of the samples that have the function, or the run of them, whatever their weights."""
        if callees:
            return sum(n for s, n in self.counts().items() if has_run(s, (function, *callees)))
        has_it = self.rows_with(function)
        numbers = (n for thread in self.threads for n in thread["samples"]["stack"])
        return sum(function is None if n is None else bool(has_it[n]) for n in numbers)

    def cpu_times(self, thread, function):
        """The nanoseconds that each of the thread's samples in the function stands for."""
        has_it, samples = self.rows_with(function), thread["samples"]
        return [ns for s, ns in zip(samples["stack"], samples["threadCPUDelta"]) if has_it[s]]

    def markers(self):
        return [
            (self.shared["stringArray"][name], data["text"])
            for thread in self.threads
            for name, data in zip(thread["markers"]["name"], thread["markers"]["data"])
            if "text" in data
        ]

    def cut(self, cause=""):
        """Of the samples whose stacks are cut. Time that had no sample is `unsampled`."""
        return sum(
            w
            for stack, w in self.stacks().items()
            if stack and stack[0].startswith(f"[cut: {cause}") and stack[0] not in UNSAMPLED
        )

    def unsampled(self):
        return sum(w for stack, w in self.stacks().items() if stack and stack[0] in UNSAMPLED)

    def seconds(self, *run, process=None):
        return self.weight(*run, process=process) * self.json["meta"]["interval"] / 1000
