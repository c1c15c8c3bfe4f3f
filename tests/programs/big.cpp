#include <iostream>
#include <map>
#include <regex>
int main(int c, char** v) {
    std::regex r(v[1]);
    std::map<std::string, int> m;
    std::string s;
    while (std::cin >> s)
        if (std::regex_search(s, r)) m[s]++;
    std::cout << m.size();
}
