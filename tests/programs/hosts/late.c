// Loads libsonde when it has a thread already, starts more that allocate, and unloads it again.
// Usage: late ENGINE_NUMBER
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

#include "../cases.h"
#include "../sampled.h"

static atomic_int has_started;

static void churn(void) {
    for (int i = 0; i < 1000; i++) {
        void* volatile block = malloc(5000);
        free(block);
    }
}

KEEP void* allocate(void* unused) {
    do churn();
    while (!has_started);
    for (double end = cpu_now() + 0.03; cpu_now() < end;) churn();
    spin_until_sampled();
    return unused;
}

int main(int argc, char** argv) {
    pthread_t threads[4];
    pthread_create(&threads[0], NULL, allocate, NULL);
    void* library = dlopen("./libsonde.so", RTLD_LAZY);
    CHECK(library && argc > 1);
    sonde_options options = sonde_default_options();
    options.engine = (uint32_t)atoi(argv[1]);
    options.rate = 250;
    options.output = "profile.json.gz";
    sonde_status (*start)(const sonde_options*) = dlsym(library, "sonde_start");
    get_stats = dlsym(library, "sonde_get_stats");
    CHECK(start(&options) == SONDE_OK && dlclose(library) == 0);
    has_started = 1;
    for (int i = 1; i < 4; i++) pthread_create(&threads[i], NULL, allocate, NULL);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    return 0;
}
