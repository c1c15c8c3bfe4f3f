#include "cli/main.hpp"

int main(int argc, char** argv) { return sonde::cli::run_command({argv + 1, argv + argc}); }
