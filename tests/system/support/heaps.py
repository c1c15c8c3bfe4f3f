"""What the tests of heap profiling share."""
import collections
import math

import pytest

from workloads import BUILD, INCLUDE

MIB = 1 << 20
INTERVAL = 512 * 1024
ALLOCATORS = {
    "glibc": "",
    "jemalloc": "libjemalloc.so.2",
    "tcmalloc": "libtcmalloc_minimal.so.4",
    "mimalloc": "libmimalloc.so.2",
}


class Amounts(collections.Counter):
    """From stacks, root first, to bytes or objects."""

    def __init__(self, box, name, metric="live-bytes", *options):
        super().__init__()
        out = box.run("report", name, "--metric", metric, "-f", "collapsed", *options).out
        for line in out.splitlines():
            stack, amount = line.rsplit(" ", 1)
            self[tuple(stack.split(";"))] += int(amount)

    def at(self, *end):
        """Of the stacks that end so."""
        return sum(amount for stack, amount in self.items() if stack[-len(end) :] == end)

    def under(self, function):
        return sum(amount for stack, amount in self.items() if function in stack)


def link_pool(box, library):
    box.compile(
        f"gcc -O2 -I{INCLUDE} $P/hosts/pool.c -o pool -L{BUILD}/lib -l{library}"
        " '-Wl,-rpath,$ORIGIN'"
    )


def deviation(total, size, interval=INTERVAL):
    """Of the estimate of `total` bytes in blocks of `size`, each sampled or not on its own."""
    chance = 1 - math.exp(-size / interval)
    return math.sqrt(total * size * (1 - chance) / chance)


def about(total, size, runs=1):
    """Sampling misses this less than once in a million, so it is for statistical tests."""
    return pytest.approx(total, abs=5.5 * deviation(total, size) / math.sqrt(runs))
