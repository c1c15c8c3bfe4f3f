// A plugin with its own operators. With -DCALLER, the half whose call of new is not inlined.
#include <cstdlib>

void drop(int* number);

#ifdef CALLER
extern "C" void run() { drop(new int); }
#else
void* operator new(size_t size) { return static_cast<char*>(malloc(size + 16)) + 16; }
void operator delete(void* block) noexcept { free(static_cast<char*>(block) - 16); }
void drop(int* number) { operator delete(number); }
#endif
