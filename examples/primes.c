// Profiles itself into primes.pb.gz. Then: sonde report primes.pb.gz
//     cc -O2 primes.c $(pkg-config --cflags --libs sonde) -o primes
#include <sonde/sonde.h>
#include <stdio.h>

__attribute__((noinline)) static int is_prime(unsigned number) {
    for (unsigned divisor = 2; divisor * divisor <= number; divisor++) {
        if (number % divisor == 0) return 0;
    }
    return 1;
}

int main(void) {
    sonde_options options = sonde_default_options();
    options.output = "primes.pb.gz";
    if (sonde_start(&options) != SONDE_OK)
        fprintf(stderr, "not profiling: %s\n", sonde_last_error());

    unsigned count = 0;
    for (unsigned number = 2; number < 3000000; number++) count += (unsigned)is_prime(number);
    printf("%u primes\n", count);

    if (sonde_stop() != SONDE_OK) fprintf(stderr, "no profile: %s\n", sonde_last_error());
    return 0;
}
