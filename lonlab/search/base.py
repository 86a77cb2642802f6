"""The base classes of all searches."""

from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any, ClassVar

import numpy as np

from lonlab._base.threads import get_worker_count
from lonlab.errors import LonlabError, require_int, require_type
from lonlab.landscape.blackbox import Problem, require_problem
from lonlab.landscape.ioh_problems import is_ioh_problem
from lonlab.search.kernels.counters import UNLIMITED, Limits
from lonlab.search.runtime.callbacks import has_python_function
from lonlab.search.runtime.counted_problem import CountedProblem, to_kernel_problem
from lonlab.search.runtime.jobs import Job, share_runs
from lonlab.search.runtime.kernel_job import BatchFunction, KernelJob
from lonlab.search.runtime.python_job import PythonJob
from lonlab.search.runtime.run import Run
from lonlab.trace.trace import Trace

MAX_RUNS = 1_000_000
BUDGET_METADATA = {"none_means": "no budget"}


@dataclass(frozen=True, kw_only=True)
class Search:
    """A search algorithm. To write your own, subclass it as a frozen dataclass with a `one_run` method.

    The fields of the dataclass are the search's settings.

    Parameters
    ----------
    max_evaluations
        The budget of each run, which is never exceeded.
    stop_at_optimum
        Whether a run ends with the step that reaches the problem's optimum, if that is known.
    restart
        Whether to start again within the same run, as a new path of the LON, when the search stops by itself.
        It requires `max_evaluations`, or `stop_at_optimum` with a known optimum.

    Raises
    ------
    LonlabError
        If a setting has the wrong type or is out of range.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> import lonlab
    >>> @dataclass(frozen=True)
    ... class RandomSearch(lonlab.Search):
    ...     samples: int = 5
    ...
    ...     def one_run(self, run: lonlab.Run) -> None:
    ...         for _ in range(self.samples):
    ...             bits = run.rng.integers(2, size=run.problem.n_bits)
    ...             run.add(bits, run.evaluate(bits))
    >>> search = RandomSearch(restart=True, stop_at_optimum=True)
    >>> search.run(lonlab.generate("2_3_1"), runs=3).runs.success.tolist()
    [True, True, True]
    """

    max_evaluations: int | None = field(default=None, metadata=BUDGET_METADATA)
    stop_at_optimum: bool = False
    restart: bool = False

    name: ClassVar[str] = "Search"
    default_runs: ClassVar[int] = 20

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "name" not in vars(cls):  # a subclass must not inherit its parent's name
            cls.name = cls.__name__

    def __post_init__(self) -> None:
        if self.max_evaluations is not None:
            require_int("max_evaluations", self.max_evaluations, 1, UNLIMITED // MAX_RUNS)
        for name in ("stop_at_optimum", "restart"):
            require_type(name, getattr(self, name), bool | np.bool_, "True or False")

    def one_run(self, run: Run) -> None:
        """Search once: draw from `run.rng`, call `run.evaluate`, and `run.add` the solutions that belong in the LON."""
        raise LonlabError(f"{self.name} has no one_run(self, run) method")

    def run(
        self,
        problem: Problem,
        runs: int | None = None,
        seed: int = 0,
        workers: int | None = None,
        progress: bool | None = None,
    ) -> Trace:
        """Search several times, and record the visits and improvements of each run.

        After an interrupt or an exception, `lonlab.finished_runs()` returns the runs that had finished.

        Parameters
        ----------
        problem
            A `Landscape` or a `BlackBox`. An `ioh` problem is reset after each run.
        runs
            The number of runs, up to 1,000,000. The default is `default_runs`: the thesis's number for its
            searches, and otherwise 20.
        seed
            Determines every run.
        workers
            The number of threads, which does not affect the result. The default is all cores, or one if your Python
            code is called. That code runs in a worker thread. An `ioh` problem always gets one thread.
        progress
            Whether to show a progress bar. By default one appears after two seconds.

        Returns
        -------
        Trace

        Raises
        ------
        LonlabError
            If the settings do not apply to `problem`, if its function returns NaN, or if the visits of a compiled
            search exceed 1 GiB. An exception in your own code is raised unchanged.
        """
        return self._create_job(problem, *self._validate_arguments(problem, runs, seed, workers)).execute(progress)

    def validate_problem(self, problem: Problem) -> None:
        """Raise `LonlabError` if these settings do not apply to `problem`. It is called before the first run."""
        Search.__post_init__(self)  # a subclass's own __post_init__ may not have called it
        require_problem(problem, bits=False)
        if self.restart:
            self._require_termination(problem, "restart=True")

    def calls_python(self, problem: Problem) -> bool:
        """Return whether a run calls a user's Python code, which may not be thread-safe."""
        has_callable_setting = any(callable(getattr(self, setting.name)) for setting in fields(self))
        return has_callable_setting or self._overrides_one_run or has_python_function(problem)

    @property
    def _overrides_one_run(self) -> bool:
        return type(self).one_run is not Search.one_run

    def _require_termination(self, problem: Problem, subject: str) -> None:
        if self.max_evaluations is None and not (self.stop_at_optimum and problem.optimum):
            raise LonlabError(
                f"{subject} would never terminate; set max_evaluations, or stop_at_optimum=True with a known optimum"
            )

    def _validate_arguments(
        self, problem: Problem, runs: int | None, seed: int, workers: int | None
    ) -> tuple[int, int, int]:
        """Return the number of runs, the seed and the number of threads."""
        self.validate_problem(problem)
        runs = require_int("runs", self.default_runs if runs is None else runs, 1, MAX_RUNS)
        workers = 1 if workers is None and self.calls_python(problem) else get_worker_count(workers)
        is_stateful = isinstance(problem, CountedProblem) or is_ioh_problem(getattr(problem, "function", None))
        return runs, require_int("seed", seed, 0, 2**128), 1 if is_stateful else workers

    def _get_limits(self, patience: int = UNLIMITED, max_steps: int = UNLIMITED) -> Limits:
        max_evaluations = int(self.max_evaluations or UNLIMITED)
        return Limits(max_evaluations, bool(self.stop_at_optimum), bool(self.restart), int(patience), int(max_steps))

    def _create_job(self, problem: Problem, runs: int, seed: int, workers: int) -> Job:
        return PythonJob(self.name, self.one_run, self._get_limits(), problem, runs, seed, workers)


@dataclass(frozen=True)
class CompiledSearch(Search):
    """A search over bits that runs in kernels. It does not evaluate a candidate that equals the current solution."""

    _max_steps_name: ClassVar[str] = "max_evaluations"  # the setting that limits the steps of a path
    _ranges_per_worker: ClassVar[int] = 10

    def validate_problem(self, problem: Problem) -> None:
        require_problem(problem)
        super().validate_problem(problem)

    def _prepare_runs(self, problem: Problem, runs: int, seed: int, workers: int) -> BatchFunction:
        """Do the work that all runs share, and return the function that executes a batch of runs."""
        raise NotImplementedError

    def _create_job(self, problem: Problem, runs: int, seed: int, workers: int) -> Job:
        if self._overrides_one_run:
            return super()._create_job(problem, runs, seed, workers)
        problem = to_kernel_problem(problem)
        if self.calls_python(problem):  # a batch per run is then cheap, and an `ioh` logger sees each run separately
            batches = [iter([range(run, run + 1)]) for run in range(runs)]
        else:
            batches = share_runs(runs, workers, self._ranges_per_worker)
        prepare = partial(self._prepare_runs, problem, runs, seed, workers)
        return KernelJob(self.name, self._max_steps_name, prepare, problem, runs, seed, workers, batches)
