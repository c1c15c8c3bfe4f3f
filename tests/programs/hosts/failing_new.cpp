// Prints what happens when operator new fails.
#include <cstdio>
#include <new>

int main(int argc, char** /*argv*/) try {
    std::set_new_handler([] {
        std::puts("handler");
        std::set_new_handler(nullptr);
    });
    void* volatile block = operator new(static_cast<size_t>(argc) << 60);
    return block != nullptr;
} catch (const std::bad_alloc&) {
    std::puts("caught");
}
