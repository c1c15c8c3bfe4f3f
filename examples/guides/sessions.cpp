// Four workers serve requests from a table of sessions, which another thread saves now and then.
#include <atomic>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <mutex>
#include <thread>
#include <vector>

using namespace std::chrono_literals;

std::mutex sessions_lock;
std::vector<long> sessions(500'000);
std::atomic<long> served;
std::atomic<bool> is_over;

void touch_session(long id) {
    std::lock_guard guard(sessions_lock);
    sessions[static_cast<size_t>(id) % sessions.size()]++;
}

void serve_requests() {
    while (!is_over) {
        std::this_thread::sleep_for(1ms);  // Until the next request comes.
        touch_session(served++);
    }
}

void save_sessions() {
    std::ofstream file("sessions.txt");
    std::lock_guard guard(sessions_lock);
    for (long visits : sessions) file << visits << '\n';
}

int main() {
    std::vector<std::thread> workers(4);
    for (std::thread& worker : workers) worker = std::thread(serve_requests);
    for (auto end = std::chrono::steady_clock::now() + 3s;
         std::chrono::steady_clock::now() < end;) {
        std::this_thread::sleep_for(20ms);
        save_sessions();
    }
    is_over = true;
    for (std::thread& worker : workers) worker.join();
    std::printf("%ld requests\n", served.load());
}
