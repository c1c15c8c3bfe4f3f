#include "journal/labels.hpp"

#include "base/text.hpp"

namespace sonde::journal {

void append_label(std::string& set, Label label) {
    for (std::string_view text : {label.key, label.value}) {
        for (char c : text) set += c == '\0' ? ' ' : c;
        set += '\0';
    }
}

std::vector<Label> split_labels(std::string_view set) {
    std::vector<Label> labels;
    while (!set.empty()) labels.push_back({take_until(set, '\0'), take_until(set, '\0')});
    return labels;
}

std::string describe_labels(std::string_view set) {
    std::string text;
    for (Label label : split_labels(set))
        text += format("{}{}={}", text.empty() ? "" : ", ", label.key, label.value);
    return text;
}

}  // namespace sonde::journal
