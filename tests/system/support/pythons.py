"""The Pythons that the tests run, and what their stacks should be."""
import functools
import pathlib
import re
import subprocess

import pytest

from conftest import BUILD, PROGRAMS, slow
from workloads import compiled

DEBIAN = "3.11"
OTHERS = ["3.9", "3.10", "3.12", "3.13", "3.13t", "3.14", "3.14t"]
VERSIONS = [DEBIAN, *(pytest.param(version, marks=slow) for version in OTHERS)]
CASES = PROGRAMS / "python/cases.py"
NESTING = (
    *("Cart.outer", "nest_calling", "Cart.called", "nest_iterating", "Cart.items"),
    *("Cart.more_items", "Cart.key_of", "Cart.fetching", "Cart.fetched", "Inner.__init__"),
    *("counting", "nest_count"),
)


def program_of(version):
    name = "python-freethreading" if version.endswith("t") else "python"
    path = BUILD.parent / f"tools/{name}-{version.removesuffix('t')}/bin/python3"
    path = pathlib.Path("/usr/bin/python3") if version == DEBIAN else path
    if not path.exists():
        pytest.skip(f"Python {version} is not installed; scripts/test --full gets it")
    return str(path)


@functools.cache
def extension_for(version):
    """Returns the folder with the module `nest`."""
    script = "import sysconfig; print(sysconfig.get_path('include'))"
    headers = subprocess.check_output([program_of(version), "-c", script], text=True).strip()
    return compiled(f"gcc -O2 -shared -fPIC -I{headers} $P/python/nest.c -o nest.so")


def cases(box, version=DEBIAN):
    """The command that runs cases.py in the sandbox, where any user can read it."""
    box.sh(f"cp {CASES} {extension_for(version)}/nest.so .")
    return program_of(version), "cases.py"


def named(version, *names):
    """Before 3.11, a function's name does not include its class."""
    is_old = version in ("3.9", "3.10")
    return tuple(re.sub(r"^\w+\.", "", name) if is_old else name for name in names)
