#pragma once

namespace sonde::preload {

/// Has the library's stacks show the frames of Python and Ruby, as the environment says.
void show_runtimes();

}  // namespace sonde::preload
