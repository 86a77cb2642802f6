import math
import threading

import pytest
from cases import EVERY_SEARCH, assert_same_trace

import lonlab
from lonlab import LTGOMEA, BlackBox, generate
from lonlab._base.threads import redirect_progress, run_in_thread


@pytest.mark.parametrize("search", EVERY_SEARCH.values(), ids=EVERY_SEARCH)
@pytest.mark.parametrize("error_type", [KeyError, KeyboardInterrupt])
def test_finished_runs_are_kept_after_exception(search, error_type):
    landscape, call_count, failing_call = generate("7_4_1"), 0, math.inf

    def evaluate_or_fail(bits):
        nonlocal call_count
        if (call_count := call_count + 1) == failing_call:
            raise error_type
        return landscape.evaluate(bits)

    expected = search.run(box := BlackBox(evaluate_or_fail, landscape.n_bits), 4)
    call_count, failing_call = 0, call_count - 1
    with pytest.raises(error_type, match="finished_runs"):
        search.run(box, 4)
    assert_same_trace(lonlab.finished_runs(), expected.head(3))


@pytest.mark.parametrize("workers", [1, 2])
def test_finished_runs_are_kept_after_memory_limit(workers, monkeypatch):
    search, landscape = LTGOMEA(None, record=True, max_evaluations=2000), generate("10_4_1")
    expected = search.run(landscape, 400).runs
    monkeypatch.setattr("lonlab.errors.MAX_BYTES", 200_000)
    with pytest.raises(lonlab.LonlabError, match="record=True"):
        search.run(landscape, 400, workers=workers)
    runs = lonlab.finished_runs().runs
    assert 3 <= len(runs) < 400
    assert runs.equals(expected.loc[runs.index])


@pytest.mark.parametrize("search", [LTGOMEA(8), lonlab.ILS(2, 5), lonlab.P3()])
def test_visit_limit_applies_to_the_sum_of_all_threads(search, monkeypatch):
    monkeypatch.setattr("lonlab.search.runtime.kernel_job.MAX_VISIT_BYTES", 1000)
    with pytest.raises(lonlab.LonlabError, match="the trace exceeds"):
        search.run(generate("7_4_1"), 4000, workers=4)
    assert len(lonlab.finished_runs().runs) <= 400  # each thread's first range of 100 runs


def test_failure_inside_a_worker_thread_cancels_the_remaining_runs():
    barrier, has_failed = threading.Barrier(2, timeout=60), threading.Event()

    class FailingSearch(lonlab.Search):
        def one_run(self, run):
            if not has_failed.is_set() and barrier.wait() == 0:  # one of the first two runs
                raise KeyError
            has_failed.wait(60)
            run.add("a", 0)

    def count_finished_runs():
        with pytest.raises(KeyError):
            FailingSearch().run(BlackBox(len), 20, workers=2)
        has_failed.set()
        return len(lonlab.finished_runs().runs)

    assert run_in_thread(count_finished_runs) == 1


def test_finished_runs_are_kept_after_kernel_interrupt():
    def raise_interrupt(done, total):
        if done >= 3:
            raise KeyboardInterrupt

    landscape = generate("19_8_4")
    with redirect_progress(raise_interrupt), pytest.raises(KeyboardInterrupt):
        LTGOMEA().run(landscape, 100_000, workers=1)
    trace = lonlab.finished_runs()
    assert 3 <= len(trace.runs) < 100_000
    assert_same_trace(trace.head(3), LTGOMEA().run(landscape, 3))
