"""Works in short rounds below 60 frames of different functions, beside threads that sleep.

It prints how much of its throughput it has lost: the time beyond what its median round takes.
Usage: rounds.py SECONDS THREADS
"""
import statistics
import sys
import threading
import time


def work() -> None:
    rounds = []
    last = start = time.perf_counter()
    while last < start + float(sys.argv[1]):
        for _ in range(1000):
            pass
        now = time.perf_counter()
        rounds.append(now - last)
        last = now
    print("lost_pct", 100 * (1 - len(rounds) * statistics.median(rounds) / (last - start)))


def sleep() -> None:
    time.sleep(3600)


# Every third call comes from C.
for depth in range(1, 60):
    callee = f"level{depth - 1}"
    call = f"next(iter({callee}, 1))" if depth % 3 == 0 else f"{callee}()"
    exec(f"def level{depth}(): {call}")
level0 = work
for _ in range(int(sys.argv[2]) - 1):
    threading.Thread(target=sleep, daemon=True).start()
globals()["level59"]()
