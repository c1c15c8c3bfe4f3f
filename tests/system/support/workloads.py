"""Compiles each test program once, into a cache that all pytest processes of a build share."""
import fcntl
import functools
import hashlib
import os
import pathlib
import re
import shutil
import subprocess

TESTS = pathlib.Path(__file__).resolve().parents[2]
PROGRAMS = TESTS / "programs"
INCLUDE = TESTS.parent / "include"
BUILD = pathlib.Path(os.environ["SONDE_BUILD"])
CACHE = BUILD / "tests/workloads"
# The variables that change what a compiler makes of the same command.
COMPILER_VARIABLES = "GOARCH", "GOFLAGS", "CGO_ENABLED", "CPATH", "LIBRARY_PATH"


def digest(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def fingerprint(path):
    """Changes when the file does, or any file in the folder. Large files go by size and time."""
    if path.is_dir():
        return [(entry.name, fingerprint(entry)) for entry in sorted(path.iterdir())]
    status = path.stat()
    if status.st_size > 200_000:
        return status.st_size, status.st_mtime_ns
    return hashlib.sha256(path.read_bytes()).hexdigest()


@functools.cache
def headers():
    return [fingerprint(path) for path in (INCLUDE, *sorted(PROGRAMS.rglob("*.h")))]


def dependencies(script):
    """Fingerprints of the programs that a script runs, and of the project's files that it names."""
    found = [headers()]
    for word in re.findall(r"[\w./+-]+", script.replace("$P", str(PROGRAMS))):
        path = pathlib.Path(re.sub("^-[IL]", "", word))
        if tool := shutil.which(word):
            found.append(fingerprint(pathlib.Path(tool)))
        elif path.is_absolute() and path.is_file():
            found.append(fingerprint(path))
        elif {TESTS.parent, BUILD} & set(path.parents) and path.is_dir():
            found.append(fingerprint(path))
    return found


def compiled(script, sources=None):
    """Returns the folder in which a shell script has run. Callers must not write to it.

    In the script, $P is the folder of test programs. `sources` maps names to the text of files
    that are put into the folder first. The script runs again only if a file that it names by an
    absolute path, a program that it runs, or one of the project's headers has changed. So it must
    name nothing in a sandbox, and debug information names the cache as the compiler's folder.
    """
    variables = [os.environ.get(name) for name in COMPILER_VARIABLES]
    folder = CACHE / digest(script, sources, variables)
    wanted = digest(dependencies(script))
    CACHE.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".stamp").open("a+") as stamp:
        fcntl.flock(stamp, fcntl.LOCK_EX)
        stamp.seek(0)
        if stamp.read() != wanted or not folder.exists():
            stamp.truncate(0)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            for name, text in (sources or {}).items():
                (folder / name).write_text(text)
            result = subprocess.run(
                ["bash", "-ec", script],
                cwd=folder,
                env={**os.environ, "P": str(PROGRAMS), "GOCACHE": str(CACHE / "go")},
                capture_output=True,
                text=True,
            )
            assert result.returncode == 0, result.stderr
            stamp.write(wanted)
    return folder


def compile_into(folder, script, sources=None):
    """Copies what `compiled` makes. Like a linker, it gives a file that exists a new inode."""
    made = sorted(compiled(script, sources).iterdir())
    if made:
        subprocess.run(["cp", "-R", "--remove-destination", *made, folder], check=True)
