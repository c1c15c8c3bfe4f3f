"""The benchmark of recording without end."""
import os
import pathlib
import signal
import statistics
import subprocess
import time
from collections.abc import Iterator

from harness import Figure

MINUTES = float(os.environ.get("SONDE_BENCH_MINUTES", 30))
# Each round leaves some forty dead processes, and a binary that no later round has.
CHURN = """
for ((round = 0; ; round++)); do
    echo "int main() { for (volatile int i = $round; i < 1e8; i++); }" >$1.c
    gcc -O2 $1.c -o $1-$round && ./$1-$round && rm $1-$round
    for i in {1..10}; do seq 20000 | sort -R | gzip >/dev/null; done
    ./split 0.05 40 16 4 >/dev/null
done
"""


def cpu_seconds(pids: list[int]) -> float:
    """With that of the children which they have waited for."""
    ticks = 0
    for pid in pids:
        fields = pathlib.Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
        ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def rotation() -> Iterator[Figure]:
    loads = [
        subprocess.Popen(["bash", "-c", CHURN, "bash", f"load{i}"], start_new_session=True)
        for i in range(2)
    ]
    pids = ",".join(str(load.pid) for load in loads)
    words = f"./sonde record -p {pids} --subprocesses --rotate 15 -o period-%n.pb.gz".split()
    # The budget would lower the rate.
    words += ["--cpu-budget", "0"]
    with open("rotation.log", "w") as log:
        recorder = subprocess.Popen(words, stderr=log)
    try:
        megabytes: list[float] = []
        descriptors: list[float] = []
        for _ in range(int(MINUTES * 60)):
            time.sleep(1)
            pages = int(pathlib.Path(f"/proc/{recorder.pid}/statm").read_text().split()[1])
            megabytes.append(pages * os.sysconf("SC_PAGESIZE") / 1e6)
            descriptors.append(len(os.listdir(f"/proc/{recorder.pid}/fd")))
        busy = cpu_seconds([load.pid for load in loads])
        recorder.terminate()
        usage = os.wait4(recorder.pid, 0)[2]
    finally:
        recorder.kill()
        for load in loads:
            os.killpg(load.pid, signal.SIGKILL)

    third = len(megabytes) // 3
    for what, values in {"memory, MB": megabytes, "descriptors": descriptors}.items():
        early, late = statistics.mean(values[third // 2 : third]), statistics.mean(values[-third:])
        yield Figure(
            f"recorder's {what}, late", late, 1.05 * early, f"1.05 x its early {early:.4g}"
        )
    own = usage.ru_utime + usage.ru_stime
    basis = f"{own:.1f} s for {busy:.0f} s, symbols and files included"
    yield Figure("recorder's CPU time, % of a core per busy core", 100 * own / busy, 0.4, basis)
    yield Figure("recorder's largest memory, MB", max(megabytes), 50)


BENCHMARKS = [rotation]
