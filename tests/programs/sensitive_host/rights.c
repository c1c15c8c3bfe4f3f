// Hosts that give up rights, and check that no thread keeps them.
#include "host.h"

#include <dirent.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static int threads_with_capabilities(void) {
    int count = 0;
    DIR* folder = opendir("/proc/self/task");
    for (struct dirent* entry; (entry = readdir(folder));) {
        struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, atoi(entry->d_name)};
        struct __user_cap_data_struct sets[2] = {{0}};
        syscall(SYS_capget, &header, sets);
        count += sets[0].permitted != 0 || sets[1].permitted != 0;
    }
    closedir(folder);
    return count;
}

// It hangs if a thread keeps some.
KEEP void drops_capabilities(void) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[2] = {{0}};
    before();
    CHECK(syscall(SYS_capset, &header, none) == 0);
    while (threads_with_capabilities() > 0) usleep(10000);
    CHECK(setuid(65534) == -1 && errno == EPERM);
}

KEEP void changes_its_user(void) {
    struct stat owner;
    CHECK(setuid(65534) == 0);
    before();
    DIR* folder = opendir("/proc/self/task");
    for (struct dirent* entry; (entry = readdir(folder));) {
        char path[300];
        snprintf(path, sizeof path, "/proc/self/task/%s", entry->d_name);
        if (*entry->d_name != '.') CHECK(stat(path, &owner) == 0 && owner.st_uid == 65534);
    }
}

static int count_threads(DIR* folder) {
    int count = 0;
    for (struct dirent* entry; (entry = readdir(folder));) count += *entry->d_name != '.';
    return count;
}

// No thread can open a file afterwards, so the library's must have gone. It prints nothing where
// Landlock is absent.
KEEP void restricts_its_files(void) {
    DIR* threads = opendir("/proc/self/task");
    unsigned long long denied = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_MAKE_REG;
    long rules = syscall(SYS_landlock_create_ruleset, &denied, sizeof denied, 0);
    if (rules < 0) return;
    before();
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(syscall(SYS_landlock_restrict_self, rules, 0) == 0);
    // It hangs if one stays.
    while (rewinddir(threads), count_threads(threads) > 1) usleep(1000);
    puts("restricted");
}

int run_rights_case(int argc, char** argv) {
    CASE(drops_capabilities);
    CASE(changes_its_user);
    CASE(restricts_its_files);
    return 2;
}
