#include "base/own_files.hpp"

namespace sonde {

void remove_own_file(const File& file) {
    if (has_its_name(file)) remove_file(file.path());
}

}  // namespace sonde
