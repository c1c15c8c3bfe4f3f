"""What the code that runs in signal handlers may call."""
import os
import pathlib

from conftest import needs_libraries

# A compiler may add these by itself.
FROM_THE_COMPILER = {"_GLOBAL_OFFSET_TABLE_", "__stack_chk_fail", "memcpy", "memmove", "memset"}
SIGNAL_SAFE = {"__errno_location", "getpagesize"}
# Only the start, and a thread that registers itself, call these.
OUTSIDE_HANDLERS = {"pthread_key_create", "pthread_key_delete", "pthread_setspecific"}


@needs_libraries
def test_the_signal_code_calls_only_listed_functions(box):
    archive = pathlib.Path(os.environ["SONDE_BUILD"]) / "src/libsonde_in_process_signals.a"
    called = set(box.sh(f"nm --undefined-only --format=just-symbols {archive}").split())
    assert called - FROM_THE_COMPILER == SIGNAL_SAFE | OUTSIDE_HANDLERS
