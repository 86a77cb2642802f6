"""Run a grid of searches and problems, and store the traces."""

import logging
import operator
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor
from contextlib import AbstractContextManager, ExitStack, closing
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from tqdm import tqdm

from lonlab._base.files import PathLike, as_path
from lonlab._base.progress import create_progress_bar
from lonlab._base.threads import get_worker_count, map_unordered, open_stoppable_pool, override_variable
from lonlab.errors import MAX_BYTES, LonlabError
from lonlab.experiments.cache import memory, store
from lonlab.experiments.cache.verification import preserve_random_state, read_trace_sample
from lonlab.experiments.executors import DaskClient, TaskExecutor, require_executor
from lonlab.experiments.grid import Grid, Problems, Searches
from lonlab.experiments.row_metrics import Metrics, Row, add_user_metrics, load_standard_metrics, validate_metrics
from lonlab.experiments.rows import trace_of
from lonlab.experiments.task import Task, execute_task, verify_task
from lonlab.formats.parquet import read_record
from lonlab.landscape.blackbox import Problem
from lonlab.landscape.codomains import RANDOM
from lonlab.landscape.mk_landscape import Landscape
from lonlab.trace.trace import Trace

_MAX_SUBMITTED_TASKS = 1024
_logger = logging.getLogger("lonlab")


class _Defaults(NamedTuple):
    out: PathLike | None = None
    workers: int | None = None
    executor: Executor | DaskClient | None = None
    progress: bool | None = None


# The book's cells call `sweep` as a reader does, so `reproduce` cannot pass these as arguments.
_defaults: ContextVar[_Defaults] = ContextVar("sweep defaults")
_finished_rows: pd.DataFrame | None = None


def sweep(
    searches: Searches,
    configs: Problems,
    codomains: str | Iterable[str] = RANDOM,
    instances: int | Iterable[int] = 10,
    *,
    difficulty: str | Iterable[str] | None = None,
    runs: int | None = None,
    seed: int = 0,
    repeats: int = 1,
    metrics: Metrics | None = None,
    out: PathLike | None = None,
    version: str | None = None,
    workers: int | None = None,
    executor: Executor | DaskClient | None = None,
    progress: bool | str | None = None,
) -> pd.DataFrame:
    """Run every search on every problem, and return a row for each pair.

    Parameters
    ----------
    searches : Search, list or dict
        Built-in searches or your own. The keys of a dict become the column `search`.
    configs : str, list or dict
        Configurations such as "19_8_4", or a dict of names and problems (landscapes and black boxes).
    codomains : str or list
        The codomains of generated problems.
    instances : int or list
        The number of generated problems per configuration and codomain, or a list of their indices.
        Instance i is `generate(config, codomain, seed, i)`. For a given problem, i is the number at the end of its
        name, as in "glass_3", or else 0.
    difficulty : str or list, optional
        For generated problems: "easy", "medium" or "hard", as in `generate`.
    runs : int, optional
        The number of runs per row; by default the search's `default_runs`.
    seed : int
        Determines the generated problems and the searches. A row's search has the seed 10⁹·seed + 10⁶·repeat + i.
    repeats : int
        The number of rows per search and problem, each with different random streams.
    metrics : dict, optional
        Additional columns, as a dict from column names to functions of the trace.
    out : path, optional
        The directory in which every trace is stored. Stored results are reused; those of your own code are
        verified first.
    version : str, optional
        A label for external state, such as a file that your function reads. Only results with the same `version` are
        reused, and they are reused without verification.
    workers : int, optional
        The number of threads. The default is one per core, but one for Python code, which may not be thread-safe.
    executor : Executor or Dask client, optional
        Runs the tasks, for example a `ProcessPoolExecutor`. The rows do not depend on it.
    progress : bool or str, optional
        Whether to show a progress bar, or its label. By default it appears after two seconds.

    Returns
    -------
    DataFrame
        Labels, metrics and settings. `trace_of`, `lon_of`, `problem_of` and `search_of` take any of its rows.
        After an interrupt or an error, `finished_rows` returns the completed rows.

    Notes
    -----
    Files are written atomically; a killed process may leave a hidden `.partial` file, which can be deleted. A file
    with a wrong checksum raises an error that names it; delete the file to have it recomputed. Several processes can
    share `out`, and may compute a row twice.

    To verify a stored result of your own code, up to 100 of its solutions, from the best to the worst, are evaluated
    again if they are bit strings. Its first run is replayed for 200 evaluations or 5% of the row's evaluations,
    whichever is more; that budget is doubled until it covers the first population of a built-in search. Block search,
    whose runs share their donors, is not replayed. Built-in searches on landscapes, tables and `ioh` problems need no
    verification.

    Each worker process of an executor runs one task of your own code at a time. If the pool breaks or the scheduler
    closes, LonlabError is raised and the completed rows are kept. After an interrupt, workers on other machines stop
    their current task only if they are Dask workers.

    Examples
    --------
    >>> import lonlab
    >>> searches = {"small steps": lonlab.ILS(flips=2), "large steps": lonlab.ILS(flips=5)}
    >>> results = lonlab.sweep(searches, "4_4_1", instances=2, runs=10)
    >>> results[["search", "config", "instance", "runs"]]
            search config  instance  runs
    0  small steps  4_4_1         0    10
    1  small steps  4_4_1         1    10
    2  large steps  4_4_1         0    10
    3  large steps  4_4_1         1    10
    """
    grid = Grid(version)
    grid.add_tasks(
        searches, configs, codomains, instances, difficulty=difficulty, runs=runs, seed=seed, repeats=repeats
    )
    return run_grid(grid, metrics=metrics, out=out, workers=workers, executor=executor, progress=progress)


def finished_rows() -> pd.DataFrame:
    """Return the completed rows of the last sweep that was interrupted or raised an exception.

    Returns
    -------
    DataFrame
        Rows as from `sweep`, with the index that they would have in its complete table.

    Examples
    --------
    >>> import contextlib, lonlab
    >>> problems = {"valid": lonlab.BlackBox(sum, 8), "faulty": lonlab.BlackBox(lambda bits: 1 / 0, 8)}
    >>> with contextlib.suppress(ZeroDivisionError):
    ...     lonlab.sweep(lonlab.ILS(), problems, runs=2)
    >>> lonlab.finished_rows().problem.tolist()
    ['valid']
    """
    if _finished_rows is None:
        raise LonlabError("no sweep has been interrupted or has failed in this process")
    return _finished_rows.copy()


def use_sweep_defaults(
    out: PathLike | None = None,
    workers: int | None = None,
    executor: Executor | DaskClient | None = None,
    progress: bool | None = None,
) -> AbstractContextManager[None]:
    """Set the defaults of these parameters of `sweep` within the context. A default `out` gets no results.csv."""
    return override_variable(_defaults, _Defaults(out, workers, executor, progress))


def run_grid(
    grid: Grid,
    *,
    metrics: Metrics | None = None,
    out: PathLike | None = None,
    workers: int | None = None,
    executor: Executor | DaskClient | None = None,
    progress: bool | str | None = None,
) -> pd.DataFrame:
    """Run the tasks of `grid` and return their rows. The other parameters are those of `sweep`."""
    global _finished_rows
    defaults = _defaults.get(_Defaults())
    executor = defaults.executor if executor is None else executor
    require_executor(executor)
    directory = defaults.out if out is None else out
    runner = _SweepRunner(
        grid,
        validate_metrics(metrics),
        None if directory is None else as_path(directory),
        executor,
        thread_count=get_worker_count(defaults.workers if workers is None else workers),
        python_thread_count=workers or 1,
    )
    try:
        unverified = runner.load_stored_rows()
        keys = {keyed.key for task in runner.get_pending_tasks() for keyed in task.inputs}
        with runner.create_bar(defaults.progress if progress is None else progress) as bar, memory.allow_mutation(keys):
            runner.verify_stored_rows(unverified, bar)
            if runner.get_pending_tasks() and out is not None:
                store.archive_results(out)
            runner.run_pending_tasks(bar)
    except BaseException as error:
        _finished_rows = runner.build_table()
        if count := len(runner.rows):
            error.add_note(f"lonlab.finished_rows() returns the {count:,} of {len(grid.tasks):,} completed rows.")
        raise
    results = runner.build_table().reset_index(drop=True)
    if out is not None:
        store.write_results(out, results)
    return results


@dataclass
class _SweepRunner:
    """The state of a running sweep. Only the calling thread writes files and calls the user's metrics."""

    grid: Grid
    metrics: Metrics
    directory: Path | None
    executor: Executor | DaskClient | None
    thread_count: int
    python_thread_count: int  # for tasks that call a user's code, which may not be thread-safe
    rows: dict[Task, Row] = field(default_factory=dict)

    def get_pending_tasks(self) -> list[Task]:
        return [task for task in self.grid.tasks if task not in self.rows]

    def build_table(self) -> pd.DataFrame:
        """Return the completed rows, with the indices of their tasks."""
        rows = {index: self.rows[task] for index, task in enumerate(self.grid.tasks) if task in self.rows}
        table = pd.DataFrame(list(rows.values()), list(rows))
        last_columns = [name for name in ("search_key", "problem_key", "file") if name in table]
        return table[[*table.columns.drop(last_columns), *last_columns]]

    def create_bar(self, progress: bool | str | None) -> tqdm:
        algorithms = dict.fromkeys(task.search.value.name for task in self.grid.tasks)
        label = progress if isinstance(progress, str) else ", ".join(algorithms)
        is_shown = None if progress is None else bool(progress)
        return create_progress_bar(label, len(self.grid.tasks), "row", is_shown, len(self.rows))

    def load_stored_rows(self) -> dict[Task, Row]:
        """Add the stored rows that need no verification, and return the other stored rows."""
        if self.directory is None:
            return {}
        try:
            (self.directory / store.TRACE_DIRECTORY).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise LonlabError(f"cannot store results in out={str(self.directory)!r}: {error.strerror}") from None
        for name, value in self.grid.unhashable_by_name.items():
            _logger.warning("%s uses %s, which cannot be fingerprinted; pass version= to reuse results", name, value)
        for key, problem in _get_user_problems(self.grid.tasks).items():
            if type(problem) is Landscape:
                store.write_landscape(self.directory, key, problem)
        unverified = {}
        for task in self.grid.tasks:
            if path := store.find_latest_revision(self.directory, task.file_stem):
                row = _read_row(path, task)
                if task.needs_verification:
                    unverified[task] = row
                else:
                    self._add_stored_row(task, row)
        return unverified

    def verify_stored_rows(self, rows: dict[Task, Row], bar: tqdm) -> None:
        """Add those of the stored `rows` that the user's code still reproduces."""

        def create_call(task: Task) -> partial:
            return partial(verify_task, task, read_trace_sample(Path(str(rows[task]["file"]))))

        if not rows:
            return
        generators = [generator for fingerprint in self.grid.fingerprints for generator in fingerprint.generators]
        with preserve_random_state(generators), closing(self._map_tasks(create_call, list(rows), bar)) as results:
            reproduced = [task for task, is_reproduced in results if is_reproduced]
        for task in reproduced:
            self._add_stored_row(task, rows[task])
            bar.update()
        if failure_count := len(rows) - len(reproduced):
            _logger.warning("Recomputing %d stored rows that failed verification", failure_count)

    def run_pending_tasks(self, bar: tqdm) -> None:
        tasks = self.get_pending_tasks()

        def create_call(task: Task) -> partial:
            workers = 1 if self.executor else max(1, self._get_thread_count(task) // len(tasks))
            return_trace = bool(self.metrics) or (task.calls_python and self.directory is None)
            return partial(execute_task, task, self.directory is not None, return_trace, workers)

        with closing(self._map_tasks(create_call, tasks, bar)) as results:
            for task, (row, file_content, trace) in results:
                if self.directory is not None:
                    row["file"] = str(store.write_revision(self.directory, task.file_stem, file_content))
                elif task.calls_python:  # that code is slow, and may be nondeterministic
                    memory.cache_trace(row, trace)
                self._add_row(task, row, trace)
                bar.update()

    def _map_tasks(
        self, create_call: Callable[[Task], partial], tasks: list[Task], bar: tqdm
    ) -> Generator[tuple[Task, Any], None, None]:
        """Yield each task with the result of its call, whose first argument is the task, in order of completion."""
        batches = [[task for task in tasks if task.calls_python == calls_python] for calls_python in (False, True)]
        for batch in filter(None, batches if self.executor is None else [tasks]):
            with ExitStack() as stack:
                if self.executor is None:
                    thread_count = self._get_thread_count(batch[0])
                    pool, max_submitted = stack.enter_context(open_stoppable_pool(thread_count)), 2 * thread_count
                else:
                    modules = {module for fingerprint in self.grid.fingerprints for module in fingerprint.user_modules}
                    pool = stack.enter_context(TaskExecutor(self.executor, modules))
                    task_bytes = max(map(memory.estimate_data_size, _get_user_problems(batch).values()), default=1)
                    max_submitted = min(_MAX_SUBMITTED_TASKS, 2 + MAX_BYTES // task_bytes)
                calls = map(create_call, batch)
                completed = map_unordered(pool, operator.call, calls, max_submitted, lambda: bar.update(0))
                for call, result in stack.enter_context(closing(completed)):
                    yield call.args[0], result

    def _get_thread_count(self, task: Task) -> int:
        return self.python_thread_count if task.calls_python else self.thread_count

    def _add_stored_row(self, task: Task, row: Row) -> None:
        self._add_row(task, row, trace_of(row) if self.metrics else None)

    def _add_row(self, task: Task, row: Row, trace: Trace | None) -> None:
        self.rows[task] = row  # the row is complete even if a user's metric raises
        if trace is not None:
            self.rows[task] = add_user_metrics(row, trace, self.metrics)


def _get_user_problems(tasks: list[Task]) -> dict[str, Problem]:
    return {problem.key: problem.value for task in tasks if (problem := task.instance.user_problem)}


def _read_row(path: Path, task: Task) -> Row:
    record = read_record(path, check_rows=True)
    if repr(record.get("recipe")) != repr(task.build_recipe()):  # as strings, because a setting may be NaN
        raise LonlabError(f"the recipe in {path} does not match its file name; move the file and run the sweep again")
    metrics, stored = load_standard_metrics(path, record), record["row"]
    return task.build_row(metrics, stored["n_bits"], stored["problem_key"]) | {"file": str(path)}
