// Checks that nothing disturbs it, until its standard input ends. For x86-64.
//   registers   keeps known values in the registers, the flags and the red zone, while it runs
//   sleeper     does the same in a second thread, while the first waits in poll
//   fragile     only waits, in calls that a stop would end early
//   event_loop  answers each byte of input after some work in the kernel
//   confined    runs under a seccomp filter that kills for timer_create
#define _GNU_SOURCE
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "../cases.h"

#define EACH_REGISTER(DO) \
    DO(rax, 1) DO(rcx, 2) DO(rdx, 3) DO(rsi, 4) DO(rdi, 5) DO(r8, 6) DO(r10, 7) DO(r11, 8)
#define SET(name, value) "mov $" #value ", %%" #name "\n"
#define COMPARE(name, value) "cmp $" #value ", %%" #name "; jne 2f\n"

KEEP long count_down(long rounds) {
    // The carry flag is set throughout the loop, which `dec` leaves alone.
    __asm__ volatile(EACH_REGISTER(SET)
                     "movq $9, -8(%%rsp); stc\n"
                     "1: jnc 2f; dec %0; jnz 1b\n" EACH_REGISTER(COMPARE)
                     "cmpq $9, -8(%%rsp); je 3f\n"
                     "2: mov $-1, %0\n"
                     "3:\n"
                     : "+b"(rounds)::"rax", "rcx", "rdx", "rsi", "rdi", "r8", "r10", "r11", "memory");
    return rounds;
}

static void ready(void) { CHECK(write(1, "ready\n", 6) == 6); }
static int has_input(int timeout) { return poll(&(struct pollfd){0, POLLIN, 0}, 1, timeout); }

KEEP void* keep_checking(void* unused) {
    while (has_input(0) == 0) CHECK(count_down(3000000) == 0);
    return unused;
}

KEEP void registers(void) {
    ready();
    keep_checking(NULL);
    puts("intact");
}

KEEP void sleeper(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, keep_checking, NULL);
    ready();
    CHECK(has_input(1000000) == 1);
    pthread_join(thread, NULL);
    puts("intact");
}

static int sockets[2];

KEEP void* receive_all(void* unused) {
    char bytes[300];
    CHECK(recv(sockets[0], bytes, 2, MSG_WAITALL) == 2);
    return unused;
}

KEEP void await_event(void) {
    int poller = epoll_create1(0);
    struct epoll_event events[40] = {{.events = EPOLLIN}};
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, 0, events) == 0);
    ready();
    CHECK(epoll_wait(poller, events, 40, 1000000) == 1);
}

KEEP void fragile(void) {
    pthread_t thread;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0 && write(sockets[1], "a", 1) == 1);
    pthread_create(&thread, NULL, receive_all, NULL);
    await_event();
    CHECK(write(sockets[1], "b", 1) == 1);
    pthread_join(thread, NULL);
    puts("intact");
}

KEEP void event_loop(void) {
    int poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, 0, &event) == 0);
    ready();
    for (char byte;;) {
        CHECK(epoll_wait(poller, &event, 1, -1) == 1);
        if (read(0, &byte, 1) != 1) break;
        for (double end = cpu_now() + 0.002; cpu_now() < end;) getppid();
        CHECK(write(1, &byte, 1) == 1);
    }
    puts("intact");
}

KEEP void confined(void) {
    struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_timer_create, 0, 1),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) == 0);
    sleeper();
}

int main(int argc, char** argv) {
    CASE(registers);
    CASE(sleeper);
    CASE(fragile);
    CASE(event_loop);
    CASE(confined);
    return 2;
}
