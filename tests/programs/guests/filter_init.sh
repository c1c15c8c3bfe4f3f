#!/bin/busybox sh
# shellcheck shell=dash
# The first process of the guest in which test_guest.py proves the BPF programs' filter.
/bin/busybox --install -s /bin
mount -t proc none /proc
mount -t sysfs none /sys
mount -t devtmpfs none /dev
cd /tmp || exit
exec >/dev/ttyS1 2>&1

# "own" and "stranger" say who they are, and then work.
cat >/bin/own <<'END'
#!/bin/sh
read -r pid rest </proc/self/stat
echo "$(basename "$0") $pid"
exec "$0-work" "$@" >/dev/null
END
chmod +x /bin/own
cp /bin/own /bin/stranger

# The command has a child, an orphan and a child in a pid namespace of its own.
cat >command.sh <<'END'
own 0.3
echo >to_stranger
read -r _ <to_command
(own 0.3 &)
unshare -p sh -c 'own 0.3; true'
END
cat >scene.sh <<'END'
# Before any target starts: strangers that wake each other, and one that wakes the command.
mkfifo to_stranger to_command chatter
cat chatter >/dev/null &
yes >chatter &
talker=$!
(read -r _ <to_stranger; sleep 0.2; echo >to_command) &
stranger 100 &
busy=$!
print_bpf_pids sh command.sh
kill $busy $talker
rm to_stranger to_command chatter
END

# A target's pid goes to a stranger.
cat >reuse.sh <<'END'
mkfifo to_stranger to_command
(read -r pid <to_stranger; echo $((pid - 1)) >/proc/sys/kernel/ns_last_pid; stranger 1; echo >to_command) &
print_bpf_pids sh -c 'true & wait; echo "reused $!"; echo $! >to_stranger; read -r _ <to_command'
rm to_stranger to_command
END

echo '=== initial namespace'
sh scene.sh

echo '=== nested namespace'
# Strangers in a namespace beside the recorder's, and in the one around it, have its targets' pids.
crowd='for _ in 1 2 3 4 5 6 7 8 9 10 11 12; do stranger-work 100 >/dev/null & done'
unshare -pf unshare -pf sh -c "$crowd; wait" &
unshare -pf sh -c "$crowd; unshare -pf --mount-proc sh scene.sh"
killall stranger-work

echo '=== cgroup'
mount -t cgroup2 none /sys/fs/cgroup
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/box
sed -i "1i echo 0 >/sys/fs/cgroup/box/cgroup.procs" command.sh
CGROUP=/sys/fs/cgroup/box sh scene.sh

echo '=== reuse'
sh reuse.sh

echo '=== end'
# Setting the port waits until all has been sent.
stty -F /dev/ttyS1 sane
poweroff -f
