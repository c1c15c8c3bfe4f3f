#!/bin/busybox sh
# shellcheck shell=dash
# The first process of the guest in test_guest.py. Its output goes to the second serial port.
/bin/busybox --install -s /bin
mount -t proc none /proc
mount -t sysfs none /sys
mount -t cgroup2 none /sys/fs/cgroup
mount -t devtmpfs none /dev
chmod 1777 /tmp
ifconfig lo up
mkdir /etc
echo 'user:x:1000:1000::/tmp:/bin/sh' >/etc/passwd
cd /tmp || exit
exec >/dev/ttyS1 2>&1

as_user() { su user -c "exec $*"; }
record='sonde record --save-only -r 100 -o p.json'
report() {
    echo "status $?"
    sonde report p.json -f collapsed --group-by process
    rm -f p.json
}
await_journal() { until [ -s p.json.sonde ]; do sleep 0.1; done; }

echo '=== idle'
(await_journal && sleep 5 && killall -INT sonde) &
$record -a
sonde report p.json -f collapsed 2>/dev/null | awk '{ n += $NF } END { print "total", n + 0 }'
rm p.json

sleep 1000 | as_user service varied >ready &
until [ -s ready ]; do sleep 0.1; done
service=$(pidof service)

echo '=== system'
$record -a &
await_journal
as_user split 2
timeout 1 dd if=/dev/zero of=/dev/null bs=1M
killall sonde
wait $!
report

echo '=== system stacks'
$record -a &
await_journal
for kind in deep_thread fibers signal_stack; do as_user unusual_stacks $kind 1.5; done
killall sonde
wait $!
report

echo '=== system waits'
$record -a -d 2 --off-cpu
report

echo '=== cgroup'
# Until some controller is enabled, as any init system does, no cgroup has perf_event either.
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/box
sh -c 'echo $$ >/sys/fs/cgroup/box/cgroup.procs; exec split 100' &
$record --cgroup /sys/fs/cgroup/box -d 2
report

echo '=== system perf'
for scope in -a '--cgroup /sys/fs/cgroup/box'; do
    # shellcheck disable=SC2086  # It may be two words.
    $record --engine perf $scope -d 2
    report
done

echo '=== blocking'
$record --off-cpu culprit tcp 3 200000
sonde report p.json -f collapsed --group-by process --metric blocking
rm p.json

echo '=== throttled'
echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
echo '20000 100000' >/sys/fs/cgroup/box/cpu.max
for engine in bpf timer; do
    $record --engine $engine --off-cpu --cgroup /sys/fs/cgroup/box -d 3 2>&1 | grep 'waits:'
    rm p.json
done
echo max >/sys/fs/cgroup/box/cpu.max

echo '=== scopes'
scopes /sys/fs/cgroup/box
kill $!

echo '=== interpreters system'
sh -c 'echo $$ >/sys/fs/cgroup/box/cgroup.procs; exec python3 -S /spins.py 100' &
sh -c 'echo $$ >/sys/fs/cgroup/box/cgroup.procs; exec ruby --disable-gems /spins.rb' &
sleep 3
$record -a -d 4
report
echo '=== interpreters cgroup'
$record --cgroup /sys/fs/cgroup/box -d 4
report
killall -KILL python3 ruby

echo '=== system event'
sonde record --save-only -o p.json -a -e page-faults -c 10 --stack-copy 512 &
await_journal
sleep 1
faults 1000
killall sonde
wait $!
report

echo '=== system import'
perf record -a -g -e cpu-clock -F 100 --switch-events -o perf.data -- sh -c 'split 2; sleep 1'
echo "perf has $(perf script -G -F comm -i perf.data | wc -l) samples"
sonde report perf.data --metric cpu -f collapsed --group-by process

echo '=== user stat'
as_user sonde stat true
echo "status $?"

echo '=== user system'
as_user "$record -a -d 1"
echo "status $?"

echo '=== user command'
as_user "$record split 2"
report

echo '=== user static'
as_user "$record transparent 1 writes receives copies timed_waits blocked_signals"
report

echo '=== mode'
$record -a -d 0.2 2>/dev/null
stat -c %a p.json
rm p.json

echo '=== user attach'
echo 0 >/proc/sys/kernel/yama/ptrace_scope
as_user "$record -p $service -d 2"
report

echo '=== yama'
echo 1 >/proc/sys/kernel/yama/ptrace_scope
as_user "$record -p $service -d 1"
as_user "sonde snapshot -p $service"

echo '=== yama command'
as_user "$record split 2"
report

echo '=== doctor'
as_user sonde doctor

echo '=== end'
# Setting the port waits until all has been sent.
stty -F /dev/ttyS1 sane
poweroff -f
