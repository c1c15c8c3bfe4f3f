"""Runs `sonde top` until it has saved its list of processes, and prints its output as hex.

The guest has no standard library, and so no pyte.
"""
import os
import select
import sys
import time

pid, master = os.forkpty()
if pid == 0:
    os.system("stty rows 100 cols 120")
    os.execv("/bin/" + sys.argv[1], sys.argv[1:])

shown = b""
deadline = time.monotonic() + 120
for awaited, keys in (b"sonde top", b"r"), (b"heavy", b" ps"), (b"saved profile", b"q"):
    while awaited not in shown:
        assert time.monotonic() < deadline, shown[-5000:]
        time.sleep(0.5)
        while select.select([master], [], [], 0)[0]:
            shown += os.read(master, 65536)
        # Ctrl-L has all of the page written, and not only the characters that have changed.
        if b"sonde top" in shown:
            os.write(master, b"\x0c")
    os.write(master, keys)
print(shown.hex())
print("status", os.waitpid(pid, 0)[1])
