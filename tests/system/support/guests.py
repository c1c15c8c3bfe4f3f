"""Boots Debian's own kernel in QEMU."""
import re
import subprocess

import pytest

from conftest import LIBRARIES, PROGRAMS

KERNEL = LIBRARIES.parent.parent / "tools/guest/vmlinuz"
needs_kernel = pytest.mark.skipif(
    not KERNEL.exists(), reason="there is no kernel for the guest; scripts/test guest gets one"
)


def boot(box, init, programs):
    """Adds to the folder root, boots it, and returns what each step of `init` printed."""
    box.sh(
        f"""
        mkdir -p root/bin root/proc root/sys root/dev root/tmp root/mnt
        cp {programs} /bin/busybox root/bin
        cp --parents $(ldd {programs} | grep -o '\\s/[^ ]*' | sort -u) root
        install {PROGRAMS}/{init} root/init
        cd root; chmod -R a+rX .; find . | busybox cpio -o -H newc >../initrd
        """
    )
    command = (
        "qemu-system-x86_64 -accel tcg -smp 2 -m 1G -nodefaults -display none -no-reboot"
        " -initrd initrd -serial file:console -serial file:results"
    )
    subprocess.run(
        [*command.split(), "-kernel", KERNEL, "-append", "console=ttyS0 quiet panic=-1"],
        cwd=box.path,
        check=True,
        timeout=600,
    )
    _, *parts = re.split(r"^=== (.*)\n", (box / "results").read_text(), flags=re.M)
    steps = dict(zip(parts[::2], parts[1::2]))
    assert "end" in steps, (box / "console").read_text()
    return steps
