"""Spins for SECONDS below a call from C. It needs no extension and no standard library."""
import sys
import time


def inner(end):
    while time.process_time() < end:
        for _ in range(10000):
            pass


def outer():
    sorted([float(sys.argv[1])], key=inner)


outer()
