"""The signal with which the stub and the preloaded library sample, and what gets in its way."""
import pytest

from conftest import build, needs_libraries

pytestmark = needs_libraries


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build(tmp_path_factory, "gcc -O2 -pthread $P/hosts/signal_host.c -o signal_host")


@pytest.fixture(params=["stub", "library"])
def profile_of(request, lab, built):
    lab.sh(f"cp {built}/* .")

    def run(case):
        if request.param == "stub":
            return lab.record("--engine", "signal", "./signal_host", case)
        lab.preload("./signal_host", case, engine="signal", rate=100)
        return lab.profile()

    run.is_stub = request.param == "stub"
    return run


@pytest.mark.parametrize("case", ["has_timer_thread", "reads_asynchronously"])
def test_sampling_goes_on_after_libc_has_started_a_thread(profile_of, case):
    profile = profile_of(case)
    assert profile.weight(case, "work") > 0
    # The library finds such a thread only when it next lists the threads.
    if case == "has_timer_thread" and profile_of.is_stub:
        assert profile.weight("callback", "work") > 0


def test_a_blocked_signal_neither_ends_a_wait_nor_is_charged_to_it(profile_of):
    profile = profile_of("waits_with_open_mask")
    assert profile.weight("[cut: the sampling signal is blocked]") > profile.weight() / 2
    assert not any(map(profile.weight, ["ppoll", "pselect", "epoll_pwait"]))


def test_a_handler_that_blocks_everything_is_sampled(profile_of):
    assert profile_of("fills_handlers_mask").weight("handler", "work") > 0


def test_a_handler_that_has_not_begun_is_not_charged(profile_of):
    profile = profile_of("is_signalled_on_ticks")
    assert profile.weight("on_tick") < profile.weight("is_signalled_on_ticks", "work") / 2


def test_a_handler_that_expects_the_threads_own_stack_has_enough_on_every_thread(profile_of):
    profile = profile_of("has_deep_handler")
    assert len([t for t in profile.threads if profile.cpu_times(t, "use_a_megabyte")]) == 2
