#pragma once

#include "app/top/figures/figures.hpp"

namespace sonde::top {

enum class Order : uint8_t { kSelf, kTotal, kName };
/// A text that stands in place of the table.
enum class Overlay : uint8_t { kNothing, kHelp, kSummary };

/// All that the user has chosen with keys.
struct Choices {
    Question question;
    Order order = Order::kSelf;
    /// Literal text, in either case, that a row's full name or owner must have. It changes no
    /// figure.
    std::string filter;
    bool is_typing_filter = false;
    /// For the heading: the chosen thread or process, and the names along the question's path.
    std::string task_title;
    std::vector<std::string> path_names;
    /// The key of the row under the cursor, which follows that row. Empty for whichever is first.
    std::string cursor;
};

/// What the view tells beside the figures.
struct Status {
    bool has_command = false;
    /// Why sampling has ended; empty until then.
    std::string ending;
    /// The bytes that the command has written, and the user has not seen.
    uint64_t held_output = 0;
    /// The latest messages, the oldest first.
    std::vector<std::string> notes;
    /// A message that stays until the next key.
    std::string news;
};

}  // namespace sonde::top
