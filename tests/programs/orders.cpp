// A small service with one slow line, for the README's screenshot.
#include <algorithm>
#include <cstdio>
#include <map>
#include <random>
#include <string>
#include <thread>
#include <vector>

struct Order {
    std::string customer;
    unsigned id;
    double price;
};

std::vector<Order> parse_orders(std::mt19937& random) {
    std::vector<Order> orders;
    for (int i = 0; i < 6000; i++) {
        unsigned id = random();
        orders.push_back({"customer number " + std::to_string(id % 900), id, id % 5000 / 100.0});
    }
    return orders;
}

bool has_duplicate(const std::vector<Order>& orders) {
    const Order* all = orders.data();
    for (size_t i = 0, count = orders.size(); i < count; i++) {
        unsigned id = all[i].id;
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (all[earlier].id == id) return true;
        }
    }
    return false;
}

size_t write_invoices(std::vector<Order> orders) {
    std::sort(orders.begin(), orders.end(), [](auto& a, auto& b) { return a.price < b.price; });
    std::map<std::string, std::string> invoices;
    for (const Order& order : orders)
        invoices[order.customer] += std::to_string(order.price) + "\n";
    return invoices.size();
}

void serve(const char* name, unsigned seed) {
    pthread_setname_np(pthread_self(), name);
    std::mt19937 random(seed);
    for (int request = 0; request < 60; request++) {
        std::vector<Order> orders = parse_orders(random);
        if (has_duplicate(orders) || write_invoices(orders) == 0) puts("refused");
        if (random() % 6 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(70));
    }
}

int main() {
    std::thread east(serve, "east", 1);
    serve("west", 2);
    east.join();
}
