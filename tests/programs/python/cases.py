"""Usage: cases.py CASE SECONDS. A case goes on for as long as the file "hold" exists too."""
import gc
import json
import os
import sys
import threading
import time
import traceback
import zlib

import nest


def rounds():
    end = time.process_time() + SECONDS
    while time.process_time() < end or os.path.exists("hold"):
        yield


class Cart:
    def __init__(self, leaf):
        self.leaf = leaf

    def outer(self):
        nest.calling(self.called)

    def called(self):
        nest.iterating(self.items())

    def items(self):
        yield from self.more_items()

    def more_items(self):
        yield sorted([0], key=self.key_of)

    def key_of(self, _item):
        try:
            self.fetching().send(None)
        except StopIteration:
            return 0

    async def fetching(self):
        await self.fetched()

    async def fetched(self):
        Inner(self.leaf)


class Inner:
    def __init__(self, leaf):
        leaf()


def counting():
    nest.count(400)


def nests():
    cart = Cart(counting)
    for _ in rounds():
        for _ in range(500):
            cart.outer()


def wait_at_a_known_line():
    frames = traceback.extract_stack()
    print(json.dumps([[frame.name, frame.lineno] for frame in frames]), flush=True)
    sys.stdin.read()


def waits():
    threading.current_thread().name = "Käufer 一"
    Cart(wait_at_a_known_line).outer()


def in_python():
    return sum(i * i for i in range(60000))


def in_extension():
    nest.count(2000000)


def in_zlib(data=bytes(range(251)) * 2000):
    zlib.compress(data)


def splits():
    times = {in_python: 0, in_extension: 0, in_zlib: 0}
    for _ in rounds():
        for part in times:
            start = time.thread_time()
            part()
            times[part] += time.thread_time() - start
    print(*times.values())


def loop():
    for i in range(200000):
        i &= 15


def loops():
    for _ in rounds():
        loop()


def reads_zeros(file, buffer=bytearray(1 << 20)):
    for _ in range(20):
        file.readinto(buffer)


def calls_the_kernel():
    times = [0, 0]
    with open("/dev/zero", "rb", buffering=0) as zeros:
        for _ in rounds():
            for number, part in enumerate([in_python, lambda: reads_zeros(zeros)]):
                start = time.thread_time()
                part()
                times[number] += time.thread_time() - start
    print(*times)


def größe():
    for _ in rounds():
        in_python()


def threads():
    names = "a name of more than fifteen letters", "仕事"
    workers = [threading.Thread(target=größe, name=name) for name in names]
    # Their attributes move from the object into a dictionary.
    vars(workers[0])
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def hogs():
    in_python()


def wakes_often():
    time.sleep(0.001)


def starves():
    """It prints for how long a thread that only sleeps has waited for the GIL."""
    delays = []

    def wake():
        while True:
            start = time.perf_counter()
            wakes_often()
            delays.append(time.perf_counter() - start - 0.001)

    threading.Thread(target=wake, daemon=True).start()
    threading.Thread(target=time.sleep, args=[1000], daemon=True).start()
    for _ in rounds():
        for _ in range(20):
            hogs()
    print(sum(delays))


def collects():
    kept = [[i] for i in range(200000)]
    for _ in rounds():
        collect_all()
        in_python()
    return kept


def collect_all():
    gc.collect()


def innocent():
    for _ in rounds():
        7**100000


def finalizes():
    """The collector waits in a finalizer, for a thread that only computes."""

    class Waiting:
        def __del__(self):
            worker = threading.Thread(target=innocent)
            worker.start()
            worker.join()

    garbage = Waiting()
    garbage.cycle = garbage
    del garbage
    gc.collect()


def starts_unnamed():
    import _thread

    def work():
        größe()
        done.release()

    def start():
        for _ in range(20):
            in_python()
        done.acquire()
        _thread.start_new_thread(work, ())
        done.acquire()

    done = threading.Lock()
    boss = threading.Thread(target=start, name="boss")
    boss.start()
    boss.join()


def compiles():
    """Each function is freed at once, so the next one is likely to get its addresses."""
    for number, _ in enumerate(rounds()):
        kind = "even" if number % 2 == 0 else "oddy"
        names = {"nest": nest}
        exec(compile(f"def {kind}(): nest.count(300000)", f"{kind}.py", "exec"), names)
        (call_even if kind == "even" else call_oddy)(names.pop(kind))


def call_even(function):
    function()


def call_oddy(function):
    function()


def descend(depth):
    return descend(depth - 1) if depth else größe()


def descends():
    sys.setrecursionlimit(6000)
    descend(3000)


def forks():
    child = os.fork()
    nests() if child == 0 else os.waitpid(child, 0)


def leak_little():
    nest.leak(4 << 20)


def leak_much():
    nest.leak(12 << 20)


def leaks():
    # CPU samples come first, which have the recorder scan the mappings.
    for _ in range(20):
        in_python()
    for _ in range(5):
        leak_little()
        nest.calling(leak_much)


def awaits():
    import asyncio

    async def fetch():
        await asyncio.Event().wait()

    async def stream():
        yield await fetch()

    async def serve():
        async for _ in stream():
            pass

    async def main():
        tasks = [asyncio.create_task(serve(), name="server"), asyncio.create_task(fetch())]
        await asyncio.sleep(0)
        print("ready", flush=True)
        await asyncio.gather(*tasks)

    asyncio.run(main())


SECONDS = float(sys.argv[2]) if len(sys.argv) > 2 else 0
globals()[sys.argv[1]]()
