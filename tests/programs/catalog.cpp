// A program for the viewer's tests, with operators, templates and recursion. Each of its functions
// allocates a known number of blocks, so a profile of all its blocks has figures that never vary.
#include <map>
#include <string>
#include <vector>

#ifndef EXTRA_BLOCKS
#define EXTRA_BLOCKS 0
#endif

static void allocate(int blocks) {
    for (int i = 0; i < blocks; i++) {
        char* volatile block = new char[16];
        delete[] block;
    }
}

struct Matrix {
    void operator()(int) { allocate(10); }
    void operator[](int) { allocate(20); }
    void operator+(int) { allocate(30); }
    void operator+=(int) { allocate(40); }
    void operator|(int) { allocate(50); }
    void operator||(int) { allocate(60); }
    void operator/=(int) { allocate(70); }
};

template <class Item>
struct Shelf {
    void fill(int count) {
        for (int i = 0; i < count; i++) items.push_back(Item());
        allocate(count);
    }
    std::vector<Item> items;
};

void descend(int depth) {
    allocate(5);
    if (depth > 0) descend(depth - 1);
}

void walk(int depth);
void visit(int depth) {
    allocate(3);
    walk(depth - 1);
}
void walk(int depth) {
    for (int i = 0; i < 7; i++) delete new volatile int;
    if (depth > 0) visit(depth);
    if (depth == 2) walk(0);
}

void index_titles() {
    std::map<std::string, std::vector<int>> index;
    for (int i = 0; i < 50; i++) index["a title that is long " + std::to_string(i)].push_back(i);
    for (int i = 0; i < 100 + EXTRA_BLOCKS; i++) delete new volatile long;  // The hot line.
}

int main() {
    Matrix matrix;
    matrix(0), matrix[0], matrix + 0, matrix += 0, matrix | 0, matrix || 0, matrix /= 0;
    Shelf<int>().fill(100);
    Shelf<std::string>().fill(25);
    descend(8);
    walk(4);
    index_titles();
}
