// What the parts of sensitive_host share.
#define _GNU_SOURCE
#include "../cases.h"
#include "../sampled.h"

// The arguments that follow the case's name.
extern char** words;
int has_word(const char* word);

// Computes until it has been sampled.
void before(void);

// These make no system call. confined() runs for dozens of ticks.
void compute(long rounds);
void confined(void);

// Each of these runs the case that argv[1] names and returns 0, or returns 2 if it has no such
// case.
int run_signal_case(int argc, char** argv);
int run_io_uring_case(int argc, char** argv);
int run_seccomp_case(int argc, char** argv);
int run_rights_case(int argc, char** argv);
int run_limits_case(int argc, char** argv);
int run_journal_case(int argc, char** argv);
