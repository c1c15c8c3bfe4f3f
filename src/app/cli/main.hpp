#pragma once

#include <string>
#include <vector>

namespace sonde::cli {

/// `words` are the arguments, without the program's name. Returns the status to exit with.
int run_command(std::vector<std::string> words);

}  // namespace sonde::cli
