// An HTTP server on loopback that labels its requests, and serves its own profile.
//     ./server 8080 &
//     curl localhost:8080/sort localhost:8080/hash
//     curl localhost:8080/profile -o server.pb.gz
//     sonde report server.pb.gz --label route=/sort
//     curl localhost:8080/quit
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <iostream>
#include <random>
#include <sonde/sonde.hpp>
#include <sstream>
#include <thread>
#include <vector>

namespace {

[[gnu::noinline]] std::string sort_numbers() {
    std::vector<unsigned> numbers(1'000'000);
    std::generate(numbers.begin(), numbers.end(), std::mt19937());
    std::sort(numbers.begin(), numbers.end());
    return std::to_string(numbers[numbers.size() / 2]) + "\n";
}

[[gnu::noinline]] std::string hash_text() {
    std::string text(100'000, 'x');
    for (int i = 0; i < 3000; i++) text[i] = static_cast<char>(std::hash<std::string>()(text));
    return std::to_string(std::hash<std::string>()(text)) + "\n";
}

std::string answer(const std::string& route, sonde::Profiler& profiler) {
    sonde::ScopedLabel label("route", route);
    sonde::ScopedMarker marker("request", route.c_str());
    std::string ok = "HTTP/1.0 200 OK\r\n\r\n";
    if (route == "/sort") return ok + sort_numbers();
    if (route == "/hash") return ok + hash_text();
    if (route == "/quit") return ok;
    if (route != "/profile") return "HTTP/1.0 404 Not Found\r\n\r\n";
    auto profile = profiler.serialize("pb.gz", SONDE_WRITE_RESET);
    return profile ? ok + *profile : "HTTP/1.0 500 Error\r\n\r\n" + profile.error().message;
}

void serve(int listener, sonde::Profiler& profiler) {
    for (int client = 0; (client = accept(listener, nullptr, nullptr)) >= 0; close(client)) {
        std::array<char, 1024> request{};
        if (read(client, request.data(), request.size() - 1) <= 0) continue;
        std::string method;
        std::string route;
        std::istringstream(request.data()) >> method >> route;
        std::string reply = answer(route, profiler);
        send(client, reply.data(), reply.size(), MSG_NOSIGNAL);
        if (route == "/quit") shutdown(listener, SHUT_RD);
    }
}

}  // namespace

int main(int argc, char** argv) {
    sonde_options options = sonde_default_options();
    options.labels = "service=example";
    auto profiler = sonde::Profiler::start(options);
    if (!profiler) {
        std::cerr << profiler.error().message << "\n";
        return 1;
    }

    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    address.sin_port =
        htons(static_cast<uint16_t>(argc > 1 ? std::strtol(argv[1], nullptr, 10) : 0));
    auto* name = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, name, size) != 0 || listen(listener, 64) != 0 ||
        getsockname(listener, name, &size) != 0) {
        std::perror("cannot listen");
        return 1;
    }
    std::cout << "listening on port " << ntohs(address.sin_port) << '\n' << std::flush;

    std::array<std::thread, 4> workers;
    for (std::thread& worker : workers) worker = std::thread(serve, listener, std::ref(*profiler));
    for (std::thread& worker : workers) worker.join();
}
