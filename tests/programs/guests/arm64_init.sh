#!/busybox sh
# shellcheck shell=dash
# The first process of the guest in arm64.py. It runs each script that appears in the shared folder.
/busybox mkdir -p /tools /proc /sys /dev /tmp /debian /shared /bin /sbin /lib /usr /etc
/busybox --install -s /tools
export PATH=/usr/bin:/bin:/tools
for module in /modules/*; do insmod "$module"; done
mount -t proc none /proc
mount -t sysfs none /sys
mount -t devtmpfs none /dev
mount -t tmpfs none /tmp
mount -t 9p -o trans=virtio,msize=512000,ro,cache=loose debian /debian
mount -t 9p -o trans=virtio,msize=512000 shared /shared
for folder in lib usr sbin bin; do /tools/mount --bind "/debian/$folder" "/$folder"; done
echo 2 >/proc/sys/kernel/perf_event_paranoid
echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent
touch /shared/ready
while /tools/sleep 0.1; do
    [ -e /shared/job ] || continue
    /tools/mv /shared/job /job
    /tools/sh /job
    /tools/touch /shared/done
done
