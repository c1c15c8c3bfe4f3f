#pragma once

#include <string>
#include <string_view>
#include <vector>

/// A set of labels is packed as each key and then its value, with a NUL after every one.
namespace sonde::journal {

struct Label {
    std::string_view key;
    std::string_view value;

    bool operator==(const Label&) const = default;
};

/// A NUL within the label becomes a space.
void append_label(std::string& set, Label label);
/// Safe on any bytes.
std::vector<Label> split_labels(std::string_view set);
/// "route=/cart, tenant=7".
std::string describe_labels(std::string_view set);

}  // namespace sonde::journal
