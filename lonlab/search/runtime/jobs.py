"""Distribute the runs of one search over threads, report progress, and keep the finished runs after a failure."""

import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lonlab._base.progress import create_progress_bar
from lonlab._base.threads import StoppedError, get_progress_listener, is_worker_thread, map_in_threads, split_range
from lonlab.errors import LonlabError
from lonlab.trace.trace import Trace


class Job(ABC):
    """The runs of one search on one problem.

    One thread executes each of `batches`, which yields ranges of runs. Threads that are given the same iterator
    balance their load, since each takes the next range when it is idle.
    """

    def __init__(self, name: str, run_count: int, workers: int, batches: list[Iterator[range]]) -> None:
        self.name, self.run_count, self._workers, self._batches = name, run_count, workers, batches
        self._active_batch_count, self._condition = 0, threading.Condition()

    @abstractmethod
    def execute_runs(self, ranges: Iterator[range]) -> None:
        """Execute a batch of runs, and keep those that finish even if a later one fails."""

    @abstractmethod
    def get_progress(self) -> tuple[int, int]:
        """Return the number of finished runs, and the number of evaluations so far."""

    @abstractmethod
    def build_trace(self) -> Trace | None:
        """Return the trace of the finished runs, or None if there are none."""

    def execute(self, progress: bool | None) -> Trace:
        """Execute all runs, and return their trace."""
        try:
            with self._open_reporter(progress) as report_progress:
                map_in_threads(self._execute_batch, self._batches, self._workers, report_progress)
        except StoppedError:
            raise  # the caller has cancelled the search, and needs no result
        except BaseException as error:
            _last_failed_job[:] = [self]
            if self.get_progress()[0]:
                error.add_note("lonlab.finished_runs() returns the runs that had finished.")
            raise
        trace = self.build_trace()
        assert trace is not None
        return trace

    def wait_until_idle(self) -> None:
        with self._condition:
            self._condition.wait_for(lambda: not self._active_batch_count)

    def _execute_batch(self, ranges: Iterator[range]) -> None:
        with self._condition:
            self._active_batch_count += 1
        try:
            self.execute_runs(ranges)
        finally:
            deque(ranges, maxlen=0)  # after a failure, no other thread starts the remaining runs
            with self._condition:
                self._active_batch_count -= 1
                self._condition.notify_all()

    @contextmanager
    def _open_reporter(self, progress: bool | None) -> Iterator[Callable[[], None] | None]:
        if listener := get_progress_listener():
            yield lambda: listener(self.get_progress()[0], self.run_count)
        elif progress is False or (progress is None and is_worker_thread()):
            yield None
        else:
            with create_progress_bar(self.name, self.run_count, "run", progress) as bar:

                def update_bar() -> None:
                    finished_count, evaluation_count = self.get_progress()
                    bar.set_postfix_str(f"{evaluation_count:,} evaluations", refresh=False)
                    bar.update(finished_count - bar.n)

                yield update_bar


def share_runs(run_count: int, workers: int, ranges_per_worker: int) -> list[Iterator[range]]:
    """Return a batch for each thread. All of them are one iterator over the ranges of `run_count` runs."""
    range_count = 1 if workers == 1 else min(workers * ranges_per_worker, run_count)
    return [iter(split_range(run_count, range_count))] * min(workers, run_count)


_last_failed_job: list[Job] = []  # at most one


def finished_runs() -> Trace:
    """Return the runs that had finished when the last search was interrupted or failed.

    Returns
    -------
    Trace
        Its runs keep their numbers.

    Raises
    ------
    LonlabError
        If no search has been interrupted or has failed, or if none of its runs had finished.

    Examples
    --------
    >>> import lonlab
    >>> values = [0] * 15
    >>> problem = lonlab.BlackBox(lambda bits: values.pop(), 4)
    >>> try:
    ...     lonlab.ILS(1, max_perturbations=0).run(problem, runs=10)
    ... except IndexError:
    ...     print(len(lonlab.finished_runs().runs))
    3
    """
    if not _last_failed_job:
        raise LonlabError("no search has been interrupted or has failed in this process")
    job = _last_failed_job[0]
    job.wait_until_idle()
    if (trace := job.build_trace()) is None:
        raise LonlabError(f"no run had finished when {job.name} was interrupted or failed")
    return trace
