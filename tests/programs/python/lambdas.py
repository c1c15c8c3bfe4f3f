"""Spins in one lambda while the file "hold" exists, and after some input in another."""
import os

first = [lambda: [None for _ in range(10000)]]
second = [lambda: [None for _ in range(10000)]]

while os.path.exists("hold"):
    first[0]()
os.read(0, 1)
while True:
    second[0]()
