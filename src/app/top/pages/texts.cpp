#include "app/top/pages/texts.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace sonde::top {

std::vector<std::string> help_text(bool has_command) {
    std::vector<std::string> text{
        "Up, Down   Move. So do j, k, Page Up, Page Down, Home and End.",
        "Enter      Show a function's callers, or a thread's or process's functions.",
        "Esc        Go back. Right and Left work as Enter and Esc.",
        "f, t, p    List functions, threads or processes.",
        "r          Switch between the recent seconds and the whole run.",
        "Space      Pause the view, or go on. Sampling continues meanwhile.",
        "o          Sort by self, by total or by name.",
        "/          Show only the rows that have a text.",
        "m, w       With --off-cpu: switch the metric, and hide idle waits.",
        "z          Forget all samples so far.",
        "i          Show the summary, with losses and warnings, and all messages.",
        "s          Save the samples that are shown as a profile."};
    if (has_command) {
        text.emplace_back("c          Show the command's output, and type to it. Ctrl-T returns.");
        text.emplace_back("q          Quit. The command runs on, and gets the terminal.");
        text.emplace_back("Ctrl-C     Quit, and interrupt the command.");
    } else {
        text.emplace_back("q, Ctrl-C  Quit. The processes run on.");
    }
    text.emplace_back();
    text.emplace_back(
        "Self is the share of a function's own code, and Total includes what it calls. In a list "
        "of "
        "callers, they are the chosen function's shares when it is called that way.");
    return text;
}

std::vector<std::string> wrap(std::span<const std::string> paragraphs, size_t width) {
    // Room for any character.
    width = std::max<size_t>(width, 4);
    std::vector<std::string> lines;
    for (std::string_view rest : paragraphs) {
        while (rest.size() > width) {
            size_t space = rest.rfind(' ', width);
            size_t end = space != std::string_view::npos ? space : width;
            while (end > 1 && utf8_length(rest.substr(end)) == 0) end--;
            lines.emplace_back(rest.substr(0, end));
            rest = trimmed(rest.substr(end));
        }
        lines.emplace_back(rest);
    }
    return lines;
}

std::string kinds_of_remarks(std::span<const std::string> summary) {
    std::string kinds;
    for (std::string_view kind : {"lost", "unsampled", "missing", "coarse", "cut", "warning"}) {
        auto is_of_kind = [&](std::string_view line) { return take_until(line, ':') == kind; };
        if (std::ranges::any_of(summary, is_of_kind))
            kinds += format("{}{}", kinds.empty() ? "" : ", ", kind);
    }
    return kinds;
}

}  // namespace sonde::top
