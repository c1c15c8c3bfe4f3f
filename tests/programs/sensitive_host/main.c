// Programs that notice any signal, system call or thread that is not theirs.
// Usage: sensitive_host CASE [ARGUMENT...]. With -DLINKED it starts libsonde itself.
#include "host.h"

char** words;

int has_word(const char* word) {
    for (char** given = words; *given; given++) {
        if (!strcmp(*given, word)) return 1;
    }
    return 0;
}

KEEP void compute(long rounds) {
    for (long i = 0; i < rounds; i++) __asm__ volatile("");
}
KEEP void confined(void) { compute(400000000); }
KEEP void before(void) { spin_until_sampled(); }

KEEP void computes(void) { before(); }

int main(int argc, char** argv) {
    words = argv + 2;
#ifdef LINKED
    sonde_options options = sonde_default_options();
    options.engine = SONDE_ENGINE_SIGNAL;
    options.rate = 1000;
    options.output = "profile.json.gz";
    if (has_word("in_64K")) options.max_bytes = 65536;
    CHECK(sonde_start(&options) == SONDE_OK);
#endif
    CASE(computes);
    int (*const parts[])(int, char**) = {run_signal_case, run_io_uring_case, run_seccomp_case,
                                         run_rights_case, run_limits_case,   run_journal_case};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        if (parts[i](argc, argv) == 0) return 0;
    }
    return 2;
}
