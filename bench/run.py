"""Measures Sonde beside its peers. Usage: run.py BUILD_FOLDER [NAME]...

Exits with 1 if a target is missed. docs/benchmarks.md describes each method.
"""
import os
import shutil
import sys
import tempfile

import attaching
import bpf
import command
import heap
import interpreters
import library
import perf_events
import releases
import rotation
import ruby
import scaling
import viewing
import waits
from harness import BIN, HERE, run


def main() -> int:
    groups = [command, bpf, scaling, attaching, viewing, waits, library, heap, ruby, perf_events]
    groups += [interpreters, rotation, releases]
    benchmarks = {f.__name__: f for group in groups for f in group.BENCHMARKS}
    chosen = sys.argv[2:] or list(benchmarks)
    if not set(chosen) <= set(benchmarks):
        sys.exit(f"the benchmarks are: {' '.join(benchmarks)}")
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o1777)
        os.chdir(folder)
        os.environ["SONDE_CACHE_DIR"] = f"{folder}/cache"
        shutil.copy(BIN / "sonde", "sonde")
        for stub in BIN.parent.glob("lib/libsonde-stub*.so"):
            shutil.copy(stub, ".")
        run("gcc", "-O2", "-pthread", str(HERE.parent / "tests/programs/split.c"), "-o", "split")
        run("gcc", "-O2", str(HERE / "pause.c"), "-o", "pause")
        library.prepare()
        heap.prepare()
        for name in chosen:
            for figure in benchmarks[name]():
                met = figure.value <= figure.limit
                missed |= not met
                verdict = "ok    " if met else "MISSED"
                limit = f"limit {figure.limit:.4g}; {figure.basis}"
                print(f"{verdict} {figure.what}: {figure.value:.4g} ({limit})", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
