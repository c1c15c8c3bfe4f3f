#!/bin/busybox sh
# shellcheck shell=dash
# For the guest in test_deploy.py: first its init, and then, with an argument, a service of systemd.
if [ $# = 0 ]; then
    # Sandboxes cannot be built on the initial file system.
    /bin/busybox mount -t tmpfs -o mode=755 none /mnt
    /bin/busybox cp -a /bin /etc /lib /lib64 /usr /init /mnt
    cd /mnt || exit
    /bin/busybox mkdir dev proc run sys tmp var home
    exec /bin/busybox switch_root /mnt /lib/systemd/systemd --unit=check.service
fi
/bin/busybox --install -s /bin
exec >/dev/ttyS1 2>&1

# Another user's program, which no one else can read, and whose file is gone, in a container.
mkdir -m 700 /home/user
cp /bin/split /home/user/hidden
chmod 700 /home/user/hidden
chown -R 1000 /home/user
container=/sys/fs/cgroup/docker-$(printf '0123456789ab%052d' 0).scope
mkdir "$container"
su user -c 'exec /home/user/hidden 1000' &
echo $! >"$container/cgroup.procs"
until [ "$(readlink /proc/$!/exe)" = /home/user/hidden ]; do sleep 0.1; done
rm /home/user/hidden
dd if=/dev/zero of=/dev/null bs=1M &

show_parts() {
    for part in "$1"/*.part.pb.gz; do
        zcat "$part" | strings | grep -E '^(service_name|container)=' | tr '\n' ' '
        sonde report "$part" -f collapsed 2>&1
    done
    rm -rf "${1:?}"/*
}

try_unit() {
    systemctl daemon-reload
    systemctl start sonde
    until ! systemctl -q is-active sonde || ls /var/lib/sonde/*/*.part.pb.gz 2>/dev/null; do sleep 1; done
    systemctl stop sonde
    systemctl show -p Result -p ExecMainStatus sonde
    cat /run/log.txt
    show_parts /var/lib/sonde/spool-*
}

echo '=== unit on Debian'
try_unit

echo '=== unit with SYS_ADMIN'
cp /etc/systemd/system/sonde.service /run/as-shipped
sed -i 's/^#\(.*=CAP_SYS_ADMIN\)/\1/' /etc/systemd/system/sonde.service
try_unit

echo '=== unit'
cp /run/as-shipped /etc/systemd/system/sonde.service
echo 2 >/proc/sys/kernel/perf_event_paranoid
try_unit

echo '=== daemon set'
sh /etc/daemonset.sh
show_parts /var/cache/pod/spool-*

echo '=== budget'
sonde record -a --save-only -r 400 -d 6 --cpu-budget 0.01 -o /run/p.json 2>&1 </dev/null | cat

echo '=== end'
stty -F /dev/ttyS1 sane
poweroff -f
