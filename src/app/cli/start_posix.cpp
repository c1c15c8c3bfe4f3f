#include "app/cli/main.hpp"
#include "os/environment.hpp"
#include "os/files/own_files.hpp"

int main(int argc, char** argv) {
    sonde::trust_environment();
    sonde::notice_sudo();
    return sonde::cli::run_command({argv + 1, argv + argc});
}
