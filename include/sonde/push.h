/* libsonde-push: a program sends its own profiles to Grafana Pyroscope. C99 and C++.
 *
 * It takes each period's profile from the profiler that sonde_start() has started, with
 * SONDE_WRITE_RESET. Threads of its own do the work, and no function prints, throws or exits.
 * Credentials come from SONDE_PUSH_TOKEN, from SONDE_PUSH_USER and SONDE_PUSH_PASSWORD, or from a
 * file. A setuid program ignores the environment. A forked child pushes nothing until it starts a
 * pusher of its own. */
#ifndef SONDE_PUSH_H
#define SONDE_PUSH_H

/* NOLINTBEGIN(modernize-use-using, readability-identifier-naming): this is C. */
#include "sonde.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Fields are only ever added at the end, so begin with sonde_push_default_options(). Texts are
 * copied, and NULL or 0 is the default. */
typedef struct sonde_push_options {
    /* sizeof(sonde_push_options), as the caller knows it. */
    uint32_t size;
    /* Must be 0. */
    uint32_t reserved;
    /* Such as "http://pyroscope:4040". The default is SONDE_PUSH_URL. */
    const char* url;
    /* The default is the label `service` of each sample, or else the program's name. */
    const char* service;
    /* As "KEY=VALUE,KEY=VALUE". `host` and `container` are added unless they are given. */
    const char* labels;
    /* For X-Scope-OrgID. The default is SONDE_PUSH_TENANT. */
    const char* tenant;
    /* It holds a token, or USER:PASSWORD. The default is SONDE_PUSH_CREDENTIALS. */
    const char* credentials_file;
    /* Where profiles wait, in a folder for each URL and tenant, and that folder's limit. The
     * defaults are SONDE_PUSH_SPOOL or the user's cache, and 256 MiB. While it is full, the
     * period grows longer. sonde_push_stop() may fill it to twice the limit. */
    const char* spool;
    uint64_t spool_bytes;
    /* From 0.1 to 3,000. The default is 15. */
    double period_seconds;
    /* Told of each outage, refusal and lost profile, on a thread of the pusher's, one call at a
     * time. It may not call the functions below. */
    void (*log)(void* context, const char* message);
    void* log_context;
    /* sonde_write_callback, of whichever libsonde the program has. */
    sonde_status (*write_profile)(const char* format, uint32_t flags, sonde_write_fn write,
                                  void* context);
    /* Its sonde_keep_journal. With it, the present period waits in the spool and not in memory. If
     * the program is killed, the next pusher with the same service and labels sends that period. */
    sonde_status (*keep_journal)(const char* pattern);
} sonde_push_options;

static inline sonde_push_options sonde_push_default_options(void) {
#ifdef __cplusplus
    sonde_push_options options = {};
#else
    sonde_push_options options = {0};
#endif
    options.size = sizeof options;
    options.write_profile = sonde_write_callback;
    options.keep_journal = sonde_keep_journal;
    return options;
}

/* It does not wait for the server. There is one pusher in a process. Thread-safe. */
SONDE_API sonde_status sonde_push_start(const sonde_push_options* options);

/* Takes a last profile, and sends for about `seconds` at most. Call it before sonde_stop(). It
 * gives SONDE_ERROR_OUTPUT if something is left in the spool, for the next pusher to send; the
 * pusher has stopped even then. Outside Windows, exit() calls it with one second. Thread-safe. */
SONDE_API sonde_status sonde_push_stop(double seconds);

/* The cause of the calling thread's last failure in this library. Thread-safe. */
SONDE_API const char* sonde_push_last_error(void);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-use-using, readability-identifier-naming) */
#endif
