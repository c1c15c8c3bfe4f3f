/* libsonde: a program profiles itself. C99 and C++.
 *
 * No function prints, throws or exits, and none changes errno. Each says what it is safe for:
 *   Thread-safe   any number of threads may call it at once.
 *   Signal-safe   a signal handler may call it too.
 * There is one profiler in a process. On Windows, texts and paths are UTF-8, GetLastError() is kept
 * too, and DllMain may not start, stop or write the profile. */
#ifndef SONDE_SONDE_H
#define SONDE_SONDE_H

/* NOLINTBEGIN(modernize-use-using, readability-identifier-naming): this is C. */
#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__) && !defined(_WIN32)
#define SONDE_API __attribute__((visibility("default")))
#else
#define SONDE_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Later releases may add values. sonde_last_error() gives the cause in words. */
typedef enum sonde_status {
    SONDE_OK = 0,
    SONDE_ERROR_ARGUMENT = 1, /* A value is invalid. */
    SONDE_ERROR_STATE = 2,    /* The profiler is running already, or is not running. */
    SONDE_ERROR_SYSTEM = 3,   /* The system refuses an engine, a thread or a timer. */
    SONDE_ERROR_OUTPUT = 4,   /* A file cannot be written, or the callback failed. */
    SONDE_ERROR_MEMORY = 5,
    SONDE_ERROR_LIMIT = 6 /* A limit on labels or markers is reached. */
} sonde_status;

/* Linux has perf and signal, and Windows and macOS have suspend. */
enum {
    SONDE_ENGINE_AUTO = 0,
    SONDE_ENGINE_PERF = 1,
    SONDE_ENGINE_SIGNAL = 2,
    SONDE_ENGINE_SUSPEND = 3
};

enum {
    /* Take no samples until sonde_resume(). */
    SONDE_START_PAUSED = 1,
    /* A forked child goes on profiling, into files of its own. It needs `output`. */
    SONDE_FOLLOW_FORKS = 2,
    /* Count the program's own anonymous mappings as heap too. */
    SONDE_HEAP_MMAP = 4,
    /* Sample only the heap. */
    SONDE_NO_CPU = 8
};

/* Fields are only ever added at the end, and 0 is always the default, so begin with
 *     sonde_options options = sonde_default_options();
 * Texts are copied. */
typedef struct sonde_options {
    /* sizeof(sonde_options), as the caller knows it. */
    uint32_t size;
    /* A SONDE_ENGINE_ value. */
    uint32_t engine;
    /* Samples for each second of CPU time, from 0.1 to 10,000. The default is 99. */
    double rate;
    /* Where the profile goes at sonde_stop(), at exit and on rotation. The ending picks the format:
     * .pb.gz, .json.gz, .sonde, .folded or .heap. %p stands for the pid, %t for the time, %n for a
     * sequence number and %% for a percent sign. No file is ever overwritten. Without it, samples
     * stay in memory for sonde_write_file() and sonde_write_callback(). */
    const char* output;
    /* Labels for every sample, as "KEY=VALUE,KEY=VALUE". */
    const char* labels;
    /* Write a file after each period of this many seconds, at least 0.1. It needs `output`. */
    double rotate_seconds;
    /* With rotation, the oldest files that Sonde wrote for this `output` are deleted beyond these,
     * also those of forked children and earlier runs. The defaults are 256 MiB and 100 files. A
     * period whose samples near `max_bytes` ends early, even without rotation. */
    uint64_t max_bytes;
    uint32_t max_files;
    /* Any of the four flags above. */
    uint32_t flags;
    /* The mean number of bytes between heap samples, up to 2^40; 1 records every block. The default
     * is 512 KiB in libsonde-heap. libsonde samples no heap unless this is set, and then only the
     * blocks of sonde_heap_allocated(). */
    uint64_t heap_interval;
    /* This signal ends the period and writes its file, as rotation does. It needs `output`, and the
     * program must have no handler for it. The library's stays, and does nothing after a stop. */
    int32_t dump_signal;
    /* Must be 0. */
    uint32_t reserved;
    /* The CPU time that the library may use, in percent of all CPUs. Beyond it the rate is lowered,
     * and each sample weighs more. The default is 1, but no limit if `rate` is set and there is no
     * rotation. A negative value means no limit. */
    double cpu_budget;
} sonde_options;

static inline sonde_options sonde_default_options(void) {
#ifdef __cplusplus
    sonde_options options = {};
#else
    sonde_options options = {0};
#endif
    options.size = sizeof options;
    return options;
}

/* Starts sampling all threads, present and future. NULL gives the defaults. The program keeps all
 * of its signals. Under a seccomp filter it leaves out the calls that are forbidden, or fails.
 * Thread-safe. */
SONDE_API sonde_status sonde_start(const sonde_options* options);

/* Stops, writes `output` if there is one, and ends the library's threads. It reports a file that
 * could not be written since the start; the profiler has stopped even then. Thread-safe. */
SONDE_API sonde_status sonde_stop(void);

/* Once sonde_pause() returns, no timer or event is left, and all samples are in the journal. Blocks
 * that were sampled before are still followed. Pauses do not nest. Thread-safe. */
SONDE_API sonde_status sonde_pause(void);
SONDE_API sonde_status sonde_resume(void);

/* Changes the rate of all threads. Each sample keeps its true weight. Thread-safe. */
SONDE_API sonde_status sonde_set_rate(double rate);

enum {
    /* Begin a new period, so that the next profile has none of these samples. With `output`, the
     * period that ends is written there too. */
    SONDE_WRITE_RESET = 1
};

/* Writes the present period's profile, while sampling goes on. The ending of `path` picks the
 * format. An existing file is replaced whole or not at all. Thread-safe. */
SONDE_API sonde_status sonde_write_file(const char* path, uint32_t flags);

/* Gets a whole profile, which is valid during the call. Returns 0 for success. */
typedef int (*sonde_write_fn)(void* context, const void* data, size_t size);

/* As sonde_write_file(), with an `ending` such as "pb.gz". `write` is called once, on the
 * calling thread, and may use this library. Thread-safe. */
SONDE_API sonde_status sonde_write_callback(const char* ending, uint32_t flags,
                                            sonde_write_fn write, void* context);

/* For a profiler without `output`: keeps each period's journal in a file and not in memory, so that
 * it outlasts a kill. The file is deleted when its period ends. `pattern` is as `output`, and needs
 * %p and %n. NULL goes back to memory. With `output` it does nothing. Thread-safe. */
SONDE_API sonde_status sonde_keep_journal(const char* pattern);

/* Counts are since sonde_start(). Fields are only ever added at the end. */
typedef struct sonde_stats {
    /* The engine at work now, never SONDE_ENGINE_AUTO. */
    uint32_t engine;
    uint32_t paused;
    /* Why the automatic choice is not perf, or "". It stays valid. */
    const char* engine_reason;
    /* The rate that the engine really gives. */
    double rate;
    uint64_t samples;
    uint64_t lost_samples;
    /* Samples whose stack does not reach its root. */
    uint64_t cut_stacks;
    uint64_t markers;
    uint64_t lost_markers;
    /* The CPU time that the samples stand for, and that the library's own threads have used. */
    uint64_t sampled_ns;
    uint64_t library_cpu_ns;
    /* Of `output`. */
    uint64_t files_written;
    uint64_t files_failed;
    /* Blocks that were sampled and that could not be, and the estimate of what is live. */
    uint64_t heap_samples;
    uint64_t lost_heap_samples;
    uint64_t heap_live_bytes;
} sonde_stats;

/* `size` is sizeof *stats. Thread-safe. */
SONDE_API sonde_status sonde_get_stats(sonde_stats* stats, size_t size);

/* Labels the calling thread's samples and markers from now on, whether or not the profiler runs
 * yet. A NULL or empty value removes the label, and so does one that is refused. A key has 1 to 63
 * bytes and no '=', a value at most 255 bytes, and a thread can use 16 keys in its life. Texts are
 * copied. New threads start with no labels. Thread-safe. */
SONDE_API sonde_status sonde_set_label(const char* key, const char* value);
SONDE_API void sonde_clear_labels(void);

enum { SONDE_LABEL_VALUE_SIZE = 256 };
/* Copies the calling thread's value for `key`, or "". Thread-safe and signal-safe. */
SONDE_API void sonde_get_label(const char* key, char value[SONDE_LABEL_VALUE_SIZE]);

/* The clock of markers, in nanoseconds. Thread-safe and signal-safe. */
SONDE_API uint64_t sonde_now(void);

/* Puts a marker on the calling thread, from `start` until now; an instant if `start` is 0. `name`
 * has 1 to 255 bytes, and `text` is NULL or has at most 1,023. Beyond 10,000 a second, markers are
 * refused and counted. It does nothing while no samples are taken. Thread-safe and signal-safe; it
 * takes 6 KiB of stack. */
SONDE_API sonde_status sonde_mark(const char* name, const char* text, uint64_t start);

/* Optional, and only of use to the signal engine. The calling thread is sampled from this moment,
 * without having to be found, and gets a stack of its own for signal handlers. The library does
 * that by itself for every thread that it sees start, so this serves threads that are older than a
 * dlopen of the library. It is undone when the thread exits. Thread-safe. */
SONDE_API sonde_status sonde_register_thread(void);

/* A custom allocator or pool reports its blocks with these, which cost about a nanosecond unless
 * the block is sampled. Report a block after taking it, and its end before another thread can have
 * it. Such blocks have the label allocator=pool. Thread-safe. */
SONDE_API void sonde_heap_allocated(const void* block, size_t size);
SONDE_API void sonde_heap_freed(const void* block);
/* Ends all reported blocks in a range, as when an arena is reset. Its time grows with the number of
 * sampled blocks of all pools. Thread-safe. */
SONDE_API void sonde_heap_freed_range(const void* start, size_t size);

/* Between these, which nest, the calling thread's allocations are not counted. A pool that reports
 * its blocks puts them around its own call of malloc or mmap. Thread-safe and signal-safe. */
SONDE_API void sonde_heap_begin_ignoring(void);
SONDE_API void sonde_heap_end_ignoring(void);

/* The cause of the calling thread's last failure, valid until its next one. Thread-safe and
 * signal-safe. */
SONDE_API const char* sonde_last_error(void);

/* Such as "0.1.0". Thread-safe and signal-safe. */
SONDE_API const char* sonde_version(void);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-use-using, readability-identifier-naming) */
#endif
