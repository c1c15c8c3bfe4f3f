// Divides its time between two lambdas that are inlined into main.
int main() {
    volatile unsigned value = 1;
    auto first = [&] {
        for (int i = 0; i < 50000000; i++) value = value * 3;
    };
    auto second = [&] {
        for (int i = 0; i < 50000000; i++) value = value * 5;
    };
    first();
    second();
}
