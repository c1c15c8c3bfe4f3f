// Two functions with the same code, which a compiler or a linker may fold. It is C and C++.
#ifndef LINKAGE
#define LINKAGE
#endif

volatile unsigned long total;

static inline __attribute__((always_inline)) void add_credit(long amount) { total += amount; }
static inline __attribute__((always_inline)) void add_debit(long amount) { total += amount; }

__attribute__((noinline)) LINKAGE void credits(long count) {
    for (long i = 0; i < count; i++) add_credit(i);
}

__attribute__((noinline)) LINKAGE void debits(long count) {
    for (long i = 0; i < count; i++) add_debit(i);
}

__attribute__((noinline)) void pay_in(long count) { credits(count), total = 1; }
__attribute__((noinline)) void pay_out(long count) { debits(count), total = 2; }

int main(int count, char** words) {
    pay_in(count * 30000000L);
    pay_out(count * 30000001L);
    return words == 0;
}
