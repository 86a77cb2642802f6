"""Worker threads that stop promptly when the caller is interrupted."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from itertools import islice
from typing import TypeVar

import numpy as np

from lonlab.errors import require_int

Item = TypeVar("Item")
Result = TypeVar("Result")
ProgressListener = Callable[[int, int], None]

# These cannot be arguments, because they must pass through a user's function.
_stop_flag: ContextVar[np.ndarray] = ContextVar("stop flag")
_progress_listener: ContextVar[ProgressListener | None] = ContextVar("progress listener", default=None)


class StoppedError(Exception):
    """The work was cancelled by its stop flag."""


def get_stop_flag() -> np.ndarray:
    """Return the stop flag that kernels in this thread poll: an array of one integer."""
    return _stop_flag.get(np.zeros(1, np.int64))


def set_stop_flag(stop_flag: np.ndarray) -> None:
    """Make the work in this thread stop when `stop_flag[0]` is set."""
    _stop_flag.set(stop_flag)


def raise_if_stopped() -> None:
    """Raise `StoppedError` if this thread's stop flag is set."""
    if get_stop_flag()[0]:
        raise StoppedError


def is_worker_thread() -> bool:
    """Return whether this thread has a stop flag, which another thread can set."""
    return _stop_flag.get(None) is not None


def get_worker_count(workers: int | None) -> int:
    """Return the validated `workers`, or for None the number of cores that this process may use."""
    if workers is not None:
        return require_int("workers", workers, 1, 1024)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def override_variable(variable: ContextVar[Item], value: Item) -> Iterator[None]:
    """Set `variable` to `value` within the context."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def redirect_progress(listener: ProgressListener) -> AbstractContextManager[None]:
    """Make the searches in this thread call `listener(finished_runs, total_runs)` instead of showing a bar."""
    return override_variable(_progress_listener, listener)


def get_progress_listener() -> ProgressListener | None:
    return _progress_listener.get()


@contextmanager
def open_stoppable_pool(workers: int) -> Iterator[Executor]:
    """Yield a thread pool whose stop flag is set on exit. Python cannot interrupt a kernel in any other way."""
    stop_flag, is_outermost = get_stop_flag(), not is_worker_thread()
    pool = ThreadPoolExecutor(workers, "lonlab worker", initializer=set_stop_flag, initargs=(stop_flag,))
    try:
        yield pool
    finally:
        if is_outermost:
            stop_flag[0] = 1
        pool.shutdown(wait=False, cancel_futures=True)


def map_unordered(
    executor: Executor,
    function: Callable[[Item], Result],
    items: Iterable[Item],
    max_submitted: int,
    on_poll: Callable[[], None] | None = None,
) -> Generator[tuple[Item, Result], None, None]:
    """Yield each item with its result in order of completion, with at most `max_submitted` submitted and not yielded.

    `on_poll` is called several times per second while waiting.
    """
    pending_items = iter(items)
    running: dict[Future[Result], Item] = {}
    try:
        while True:
            for item in islice(pending_items, max_submitted - len(running)):
                running[executor.submit(function, item)] = item
            if not running:
                return
            # Without a timeout, Windows would not deliver Ctrl-C.
            done = list(wait(running, timeout=0.2, return_when=FIRST_COMPLETED).done)
            done.sort(key=lambda future: not future.cancelled() and future.exception() is None)  # yield failures last
            if on_poll:
                on_poll()
            while done:  # a variable that refers to a failed future would keep its arrays in a reference cycle
                yield running.pop(done[-1]), done.pop().result()
    finally:
        for future in running:
            future.cancel()


def map_in_threads(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    workers: int | None = None,
    on_poll: Callable[[], None] | None = None,
) -> list[Result]:
    """Return `function(item)` for each item, computed in stoppable threads. `on_poll` is called while waiting."""
    inputs, workers = list(items), get_worker_count(workers)
    if workers == 1 and is_worker_thread() and not on_poll:
        return [function(item) for item in inputs]
    with open_stoppable_pool(workers) as pool:
        completed = map_unordered(pool, lambda index: function(inputs[index]), range(len(inputs)), 4 * workers, on_poll)
        results = dict(completed)
    return [results[index] for index in range(len(inputs))]


def run_in_thread(function: Callable[[], Result]) -> Result:
    """Call `function` in a worker thread, so that Ctrl-C interrupts the caller even during a kernel."""
    return map_in_threads(lambda _: function(), [0], 1)[0]


def split_range(length: int, part_count: int) -> list[range]:
    """Split `range(length)` into `part_count` consecutive ranges of nearly equal length."""
    return [range(length * part // part_count, length * (part + 1) // part_count) for part in range(part_count)]
