// Counts the requests for each page in a web server's log. docs/guide-speed.md speeds it up.
#include <iostream>
#include <map>
#include <regex>
#include <string>

std::string page_of(const std::string& line) {
    std::regex request("GET (/[a-z/]*)");
    std::smatch match;
    return std::regex_search(line, match, request) ? match.str(1) : "other";
}

int main() {  // NOLINT(bugprone-exception-escape)
    std::map<std::string, int> hits;
    for (std::string line; std::getline(std::cin, line);) hits[page_of(line)]++;
    for (const auto& [page, count] : hits) std::cout << count << ' ' << page << '\n';
}
