// Divides its time between two lambdas that are inlined into main.
int main() {
    volatile unsigned value = 1;
    auto first = [&] {
        for (int i = 0; i < 200000; i++) value = value * 3;
    };
    auto second = [&] {
        for (int i = 0; i < 200000; i++) value = value * 5;
    };
    // They take turns often, so that any few dozen samples in a row fall in both.
    for (int turn = 0; turn < 200; turn++) {
        first();
        second();
    }
}
