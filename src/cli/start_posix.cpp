#include "base/environment.hpp"
#include "base/own_files.hpp"
#include "cli/main.hpp"

int main(int argc, char** argv) {
    sonde::trust_environment();
    sonde::notice_sudo();
    return sonde::cli::run_command({argv + 1, argv + argc});
}
