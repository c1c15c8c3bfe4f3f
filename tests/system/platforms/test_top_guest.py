"""`sonde top` on the whole system and on a cgroup, inside a QEMU guest."""
import pytest

from conftest import Sandbox, unsanitized
from guests import boot, needs_kernel
from screens import Display, table_in

pytestmark = [unsanitized, needs_kernel]


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    """What each step of top_init.sh printed."""
    box = Sandbox(tmp_path_factory.mktemp("top"))
    box.cc("split")
    box.cc("split", output="outsider")
    box.sh(
        "mkdir root; cp $P/guests/drive_top.py root;"
        "cp -r --parents /usr/lib/python3.11/encodings /lib/terminfo/s root"
    )
    return boot(box, "guests/top_init.sh", "sonde split outsider /usr/bin/python3")


@pytest.mark.parametrize("scope", ["-a", "--cgroup"])
def test_the_processes_are_shown_and_saved_for_their_owner_alone(guest, scope):
    shown, status = guest[f"{scope} terminal"].splitlines()
    assert status == "status 0"
    display = Display(120, 100)
    # The last page may be half drawn.
    display.feed(bytes.fromhex(shown).rpartition(b"saved profile")[0])
    assert sorted(display.table) == sorted(table_in(guest[f"{scope} report"].splitlines()))
    names = {name.split()[0] for name in display.names}
    assert {"split", "outsider"} <= names if scope == "-a" else names == {"split"}
    assert guest[f"{scope} mode"] == "600\n"
