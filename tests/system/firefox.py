"""Reads the Firefox Profiler's processed format without any of Sonde's code."""
import collections
import gzip
import json
import math

IN_KERNEL = "[cut: in the kernel, where a stop could do harm]"
UNSAMPLED = {
    IN_KERNEL,
    "[cut: ended before its next sample]",
    "[cut: a stop could do harm]",
    "[cut: its sandbox may forbid sampling]",
    "[cut: no permission to sample]",
    "[cut: no room for the sample]",
    "[cut: the sampling signal is blocked]",
}


def share_error(*profiles):
    """4.5 standard deviations of any share. A recorder that is held up takes heavy samples."""
    weights = [w for p in profiles for thread in p.threads for w in thread["samples"]["weight"]]
    error = 4.5 * 0.5 * math.hypot(*weights) / sum(weights)
    assert error < 0.2, "a few samples have most of the weight"
    return error


class Profile:
    def __init__(self, path):
        data = path.read_bytes()
        self.json = json.loads(gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data)
        self.shared = self.json.get("shared", {})
        self.threads = self.json["threads"]

    def frame_stacks(self, thread):
        """Maps tuples of frame numbers, root first, to their weight."""
        table = {**self.shared, **thread}["stackTable"]
        parents = table.get("prefix") or [
            i - back if back else None for i, back in enumerate(table.get("prefixOffset", []))
        ]
        weights = collections.Counter()
        for index, weight in zip(thread["samples"]["stack"], thread["samples"]["weight"]):
            weights[index] += weight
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
                    stacks[
                        tuple(self.name(f) for f in frames if self.category(f) != "Kernel")
                    ] += weight
        return stacks

    def weight(self, *run, process=None):
        """Of the stacks that have these functions one directly below the other."""
        return sum(
            weight
            for stack, weight in self.stacks(process).items()
            if any(stack[i : i + len(run)] == run for i in range(len(stack) + 1))
        )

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

    def count(self, function=None):
        """Of the samples that have the function, whatever their weights."""
        has_it = self.rows_with(function)
        return sum(bool(has_it[s]) for thread in self.threads for s in thread["samples"]["stack"])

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
