// Functions that have the same name, or none. Each does its work on a line of its own, which is
// marked DISTINCT. With -DSECOND it is another file of the same program.
#include <thread>

extern volatile unsigned value;
#define WORK(factor) \
    for (int i = 0; i < 100000; i++) value = value * (factor) + 1
#define INLINED __attribute__((always_inline))
#define KEPT __attribute__((noinline))

#ifdef SECOND
KEPT static void helper() { WORK(3); }  // DISTINCT
void second_file() { helper(); }
#else
volatile unsigned value;
void second_file();

KEPT static void helper() { WORK(5); }  // DISTINCT

struct Point {
    int x, y;
};
INLINED static inline void scale(long) { WORK(7); }                          // DISTINCT
INLINED static inline void scale(const Point&, void (*)(int)) { WORK(11); }  // DISTINCT

namespace {
struct Shape {
    INLINED void area() { WORK(13); }        // DISTINCT
    INLINED void area() const { WORK(17); }  // DISTINCT
};
}  // namespace

int main(int count, char**) {
    helper();
    second_file();
    scale(1L);
    scale(Point{}, nullptr);
    Shape().area();
    static_cast<const Shape&>(Shape()).area();
    for (int round = 0; round < count; round++) {
        std::thread([] { WORK(19); }).join();  // DISTINCT
        struct Local {
            KEPT static void run() { WORK(23); }  // DISTINCT
        };
        Local::run();
    }
    std::thread([] { WORK(29); }).join();  // DISTINCT
    struct Local {
        KEPT static void run() { WORK(31); }  // DISTINCT
    };
    Local::run();
}
#endif
