"""The files in deploy: the unit under systemd, and the pods' commands with their privileges."""
import re
import shlex

import pytest
import yaml

from conftest import TESTS, Sandbox, needs_libraries, wait_for
from guests import boot, needs_kernel
from test_accuracy import SPLIT_STACK

pytest_plugins = ["pyroscope"]
pytestmark = needs_libraries
DEPLOY = TESTS.parent / "deploy"
# Nothing listens there, and the guest has no network, so the parts stay in the spool.
NOWHERE = "http://127.0.0.1:1"


def daemon_set_command():
    pod = yaml.safe_load((DEPLOY / "daemonset.yaml").read_text())["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    added = ",".join(f"+{n.lower()}" for n in container["securityContext"]["capabilities"]["add"])
    words = " ".join(container["args"]).replace("$(URL)", NOWHERE).replace("$(NODE)", "node")
    return (
        "ulimit -l 64; SONDE_CACHE_DIR=/var/cache/pod"
        f" /usr/bin/setpriv --no-new-privs --bounding-set=-all,{added} sonde {words} -d 4"
    )


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    box = Sandbox(tmp_path_factory.mktemp("guest"))
    box.cc("split")
    box.sh(
        f"""
        mkdir -p root/etc/systemd/system/sonde.service.d root/etc/default root/usr/bin
        cp --parents /lib/systemd/systemd /usr/bin/setpriv root
        cp -L /usr/lib/x86_64-linux-gnu/libcurl.so.4 .
        cp --parents /lib/x86_64-linux-gnu/libcurl.so.4 root
        cp --parents $(ldd /lib/systemd/systemd libcurl.so.4 /usr/bin/setpriv |
            grep -o '\\s/[^ ]*' | sort -u) root
        ln -s /bin/sonde root/usr/bin
        cd root/etc
        echo 'root:x:0:0::/:/bin/sh\nuser:x:1000:1000::/:/bin/sh' >passwd
        echo SONDE_PUSH_URL={NOWHERE} >default/sonde
        echo {shlex.quote(daemon_set_command())} >daemonset.sh
        cd systemd/system
        cp {DEPLOY}/sonde.service .
        echo '[Unit]\nDefaultDependencies=no\n[Service]\nStandardError=truncate:/run/log.txt' \\
            >sonde.service.d/guest.conf
        echo '[Unit]\nDefaultDependencies=no\n[Service]\nExecStart=/init check' >check.service
        """
    )
    return boot(box, "guests/service_init.sh", "sonde split /bin/systemctl")


@needs_kernel
@pytest.mark.parametrize("step", ["unit", "unit with SYS_ADMIN", "daemon set"])
def test_its_privileges_reach_other_users_deleted_files_and_the_kernel(guest, step):
    out = guest[step].replace("main [hidden]", "main")
    assert "[bpf, " in out and "Not bpf" not in out
    assert "container=0123456789ab service_name=hidden" in out
    assert ";".join([*SPLIT_STACK, "heavy"]) in out and ";vfs_read;read_zero" in out
    assert step == "daemon set" or "Result=success" in out and "ExecMainStatus=0" in out


@needs_kernel
def test_debians_default_refuses_the_unit_and_sonde_says_why(guest):
    assert re.search("perf_event_paranoid is 3.*CAP_SYS_ADMIN", guest["unit on Debian"])


@needs_kernel
def test_the_whole_system_keeps_true_weights_at_a_lowered_rate(guest):
    out = guest["budget"]
    count, seconds = re.search(r"([\d,]+) samples cover ([\d.]+) s", out).groups()
    assert "the rate was lowered" in out and int(count.replace(",", "")) < 0.5 * 400 * 12
    assert float(seconds) == pytest.approx(12, rel=0.2)


def test_the_sidecar_needs_no_privileges(lab, server):
    text = (DEPLOY / "sidecar.yaml").read_text().replace(" /sonde/", f" {lab.path}/")
    pod = yaml.safe_load(text.replace("http://pyroscope:4040", server.url))["spec"]
    sidecar, (program,) = pod["initContainers"][1], pod["containers"]
    lab.cc("split")
    lab.cc("wrappers/deny_perf")
    lab.become_ordinary_user()
    lab.prefix = [*lab.prefix, "./deny_perf"]
    lab.execute("mkdir", "profiles")
    lab.env.update({entry["name"]: entry["value"] for entry in sidecar["env"]})
    pusher = lab.start(*sidecar["args"])
    try:
        lab.execute(*(f"{e['name']}={e['value']}" for e in program["env"]), "./split", 1)
        wait_for(lambda: not lab.names("profiles/[!.]*"))
    finally:
        pusher.kill()
    assert server.total("cpu", "work") == pytest.approx(1e9, rel=0.1)
