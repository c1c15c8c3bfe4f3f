#pragma once

#include <csignal>
#include <cstdint>

/// The signal that timers send. It is the one that glibc keeps for itself, to make all threads
/// change their ids together. No program can handle, block or wait for it through libc, so the host
/// keeps every signal that it has. It is a real-time signal, so none merges with one of glibc's.
///
/// By default it kills. So the handler is never removed, and only timers may send it: the kernel
/// deletes those at an exec, along with their pending signals.
namespace sonde::in_process {

constexpr int kSampleSignal = 33;
/// In a mask.
constexpr uint64_t kSampleSignalBit = uint64_t{1} << (kSampleSignal - 1);

/// Puts our handler in front of the present one, unless signals reach it already, perhaps through
/// another copy of this code. It passes on whatever its own timers did not send.
///
/// glibc replaces it when it starts the process's second thread. Samples are then ignored until the
/// next call. False if the handler cannot be installed.
bool install_handler() noexcept;

/// For a thread that inherited a mask which was set without libc.
void unblock_sample_signal() noexcept;

/// For the interposer of `sigaction`, which `next` stands behind. A mask that was filled without
/// libc would block our signal while the host's handler runs. The host reads back what it has set.
int host_sigaction(int signal, const struct sigaction* wanted, struct sigaction* previous,
                   decltype(&::sigaction) next) noexcept;

}  // namespace sonde::in_process
