// Has each kind of frame that a compiler makes, and needs no library. It starts at
// start().
#define KEEP __attribute__((noinline))

volatile long long sink;
int _fltused;
int (*volatile indirect)(int);
int by_hand(int (*callee)(int));

KEEP int leaf(int x) { return x * 3 + (int)sink; }

KEEP int tail(int x) { return leaf(leaf(x) + x); }

KEEP int tail_by_pointer(int x) { return indirect(leaf(x) + x); }

KEEP int many_registers(int x) {
    int a = leaf(x), b = leaf(a), c = leaf(b), d = leaf(c), e = leaf(d), f = leaf(e), g = leaf(f);
    return tail(g) + a * b + c * d + e * f + g;
}

KEEP double vectors(double x) {
    double a = x * leaf(1), b = a * leaf(2);
    return a * tail_by_pointer(3) + b * x;
}

KEEP int large(int x) {
    volatile char pad[3000];
    pad[x] = 1;
    return many_registers(x) + pad[x];
}

KEEP int varying(int x) {
    volatile char* pad = __builtin_alloca((unsigned)x * 16 + 16);
    pad[0] = 1;
    return (x > 0 ? varying(x - 1) : large(x)) + pad[0];
}

KEEP int aligned(int x) {
    volatile char __attribute__((aligned(64))) pad[64];
    pad[x] = 1;
    return varying(x) + pad[x];
}

KEEP __attribute__((cold)) int rare(int x) { return (int)(sink = x); }

KEEP int branches(int x) {
    switch (x) {
        case 0: return leaf(x) + 1;
        case 1: return tail(x);
        case 2: return (int)vectors(x) * x;
        case 3: return aligned(x) - x;
        case 4: return by_hand(tail) + x;
        case 5: return rare(leaf(x)) + x;
        default: return x;
    }
}

int start(void) {
    int sum = 0;
    indirect = leaf;
    for (volatile int i = 0; i < 7; i++) sum += branches(i);
    return sum;
}
