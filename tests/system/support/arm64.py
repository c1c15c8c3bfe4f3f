"""A QEMU guest with Debian's arm64 kernel, in which a sandbox's commands run.

As a program, `arm64.py SHARED COMMAND...` runs one there, on a copy of the working folder."""
import contextlib
import lzma
import os
import pathlib
import shlex
import shutil
import subprocess
import sys
import time

MODULES = "virtio_mmio netfs fscache 9pnet 9pnet_virtio 9p".split()
# It signs return addresses and has SVE's large signal frames.
CPU = "max,pauth-impdef=on"
MACHINE = (
    "qemu-system-aarch64 -M virt -smp 2 -m 2G -nodefaults -display none"
    " -no-reboot -initrd initrd -serial file:console"
)


def await_file(path, seconds):
    end = time.monotonic() + seconds
    while not path.exists():
        if time.monotonic() > end:
            raise TimeoutError((path.parent.parent / "console").read_text())
        time.sleep(0.02)


@contextlib.contextmanager
def boot(folder, debian, kernel, features, init):
    """Gives the folder that is shared with the guest. Its programs are those in `debian`."""
    root, shared = folder / "root", folder / "shared"
    (root / "modules").mkdir(parents=True)
    shared.mkdir()
    shutil.copy(debian / "bin/busybox", root)
    shutil.copy(init, root / "init")
    (root / "init").chmod(0o755)
    for number, name in enumerate(MODULES):
        for module in kernel.glob(f"**/modules/**/{name}.ko*"):
            unpack = lzma.decompress if module.suffix == ".xz" else bytes
            (root / f"modules/{number}.ko").write_bytes(unpack(module.read_bytes()))
    pack = "find . | qemu-aarch64 ./busybox cpio -o -H newc >../initrd"
    subprocess.run(pack, shell=True, cwd=root, check=True)
    command = [
        *MACHINE.split(),
        "-cpu",
        f"{CPU},{features}",
        "-kernel",
        next(kernel.glob("boot/vmlinuz-*")),
    ]
    command += ["-append", "console=ttyAMA0 quiet panic=-1"]
    for tag, path, access in ("debian", debian, ",readonly=on"), ("shared", shared, ""):
        command += ["-fsdev", f"local,id={tag},path={path},security_model=none{access}"]
        command += ["-device", f"virtio-9p-device,fsdev={tag},mount_tag={tag}"]
    with subprocess.Popen(command, cwd=folder) as machine:
        try:
            await_file(shared / "ready", 120)
            yield shared
        finally:
            machine.kill()


def run(shared, command):
    here = pathlib.Path.cwd()
    there = f"/shared/{here.relative_to(shared)}"
    variables = [f"{name}={os.environ[name]}" for name in ("SONDE_CACHE_DIR", "PERF_BUILDID_DIR")]
    line = shlex.join(
        ["exec", "/usr/bin/env", *variables, "/usr/bin/timeout", "-sKILL", "100", *command]
    )
    # The pipes stay open until all that it started has ended.
    (shared / "next").write_text(
        f"""
        mkdir -p {here.parent}; /bin/cp -a {there} {here}; cd {here}
        {{ {{ ({line} 2>&4 >&3 3>&- 4>&-); echo $? >/shared/status; }} 4>&1 </dev/null |
            cat >/shared/err; }} 3>&1 | cat >/shared/out
        for name in $(ls -A {there}); do [ -e $name ] || rm -r {there}/$name; done
        /bin/cp -au . {there}; cd /; rm -r {here}
        """
    )
    (shared / "done").unlink(missing_ok=True)
    (shared / "next").rename(shared / "job")
    await_file(shared / "done", 115)
    sys.stdout.write((shared / "out").read_text())
    sys.stderr.write((shared / "err").read_text())
    status = int((shared / "status").read_text())
    if 128 < status < 160:
        sys.stdout.flush()
        os.kill(os.getpid(), status - 128)
    return status


if __name__ == "__main__":
    sys.exit(run(pathlib.Path(sys.argv[1]), sys.argv[2:]))
