#!/bin/busybox sh
# shellcheck shell=dash
# The first process of the guest in test_top_guest.py. Its output goes to the second serial port.
/bin/busybox --install -s /bin
mount -t proc none /proc
mount -t sysfs none /sys
mount -t cgroup2 none /sys/fs/cgroup
mount -t devtmpfs none /dev
mkdir /dev/pts
mount -t devpts none /dev/pts
cd /tmp || exit
exec >/dev/ttyS1 2>&1

echo +pids >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/box
sh -c 'echo $$ >/sys/fs/cgroup/box/cgroup.procs; exec split 1000' &
outsider 1000 &

for scope in -a '--cgroup /sys/fs/cgroup/box'; do
    echo "=== ${scope% *} terminal"
    # shellcheck disable=SC2086  # It may be two words.
    PYTHONHOME=/usr TERM=screen python3 -S /drive_top.py sonde top $scope
    echo "=== ${scope% *} report"
    sonde report profile.json.gz -f processes --limit 0 2>/dev/null | cat
    echo "=== ${scope% *} mode"
    stat -c %a profile.json.gz
    rm profile.json.gz
done

echo '=== end'
# Setting the port waits until all has been sent.
stty -F /dev/ttyS1 sane
poweroff -f
