// With frames.c: what that takes from frames.s on Windows, and leaves that use the stack.
extern volatile long long sink;

int by_hand(int (*callee)(int)) { return sink != 0 ? callee(1) + callee(2) : 0; }

int small_leaf(int x) {
    volatile int pad[100];
    pad[x] = 1;
    return pad[x + 1];
}

int large_leaf(int x) {
    volatile int pad[900];
    pad[x] = 1;
    return pad[x + 1];
}

int busy_leaf(const volatile long* in) {
    long a = in[0], b = in[1], c = in[2], d = in[3], e = in[4], f = in[5], g = in[6];
    long h = in[7], i = in[8], j = in[9], k = in[10], l = in[11], m = in[12], n = in[13];
    return (int)(n * a + m * b + l * c + k * d + j * e + i * f + h * g);
}
