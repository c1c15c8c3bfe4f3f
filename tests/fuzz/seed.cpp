// Built into a tiny library with symbols, a PLT, unwind tables and DWARF, for the fuzzers.
int elsewhere(int value);

[[gnu::visibility("default")]] int seed(int value) { return elsewhere(value) + elsewhere(-value); }
