// Runs two copies of churn.c side by side. Each was compiled with its main under one of these
// names.
#include <pthread.h>
#include <stddef.h>

int first_main(int argc, char** argv);
int second_main(int argc, char** argv);

static void* run_second(void* argv) { return second_main(2, argv), NULL; }

int main(int argc, char** argv) {
    pthread_t thread;
    if (argc != 2 || pthread_create(&thread, NULL, run_second, argv) != 0) return 2;
    return first_main(argc, argv) | pthread_join(thread, NULL);
}
