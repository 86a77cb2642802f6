"""Execute a search that has a `one_run` method, and combine its runs into a trace."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from lonlab._values.bits import unpack_bits
from lonlab.landscape.blackbox import Problem, get_tolerance, locate_packed_solutions
from lonlab.landscape.mk_landscape import Landscape
from lonlab.search.kernels.counters import Limits
from lonlab.search.runtime.counted_problem import get_original_problem
from lonlab.search.runtime.jobs import Job, share_runs
from lonlab.search.runtime.run import Run, RunResult
from lonlab.trace.improvements import find_improvements
from lonlab.trace.recorder import Recorder
from lonlab.trace.run_records import UNKNOWN
from lonlab.trace.trace import Trace


class PythonJob(Job):
    """The runs of a search that has a `one_run` method."""

    def __init__(
        self,
        name: str,
        one_run: Callable[[Run], None],
        limits: Limits,
        problem: Problem,
        run_count: int,
        seed: int,
        workers: int,
    ) -> None:
        super().__init__(name, run_count, workers, share_runs(run_count, workers, 10))
        self._one_run, self._limits, self._problem, self._seed = one_run, limits, problem, seed
        self._running: dict[int, Run] = {}
        self._results: dict[int, RunResult] = {}
        self._finished_evaluations = 0

    def execute_runs(self, ranges: Iterator[range]) -> None:
        for number in chain.from_iterable(ranges):
            run = self._running[number] = Run(self._problem, self._limits, self._seed, number)
            try:
                self._results[number] = run._execute(self._one_run)
            finally:
                self._finished_evaluations += self._running.pop(number).evaluations
                self._problem.end_run()

    def get_progress(self) -> tuple[int, int]:
        running_evaluations = sum(run.evaluations for run in list(self._running.values()))
        return len(self._results), self._finished_evaluations + running_evaluations

    def build_trace(self) -> Trace | None:
        if not self._results:
            return None
        problem, numbers = get_original_problem(self._problem), sorted(self._results)
        results = [self._results[number] for number in numbers]
        recorder = Recorder(minimize=problem.minimize, optimum=problem.optimum.fitness if problem.optimum else None)
        for result in results:
            recorder.include(result.recorder)
        trace = recorder.trace()
        changes: dict[str, Any] = {"seed": self._seed, "rounded_optimum": problem.rounded_optimum}
        changes["tolerance"] = get_tolerance(problem)
        visit_fitness = trace.observed_fitness
        if problem.n_bits:
            changes["solutions"] = solutions = trace.solutions.pack_bits(problem.n_bits, problem.alleles)
            changes["locations"] = locate_packed_solutions(problem, solutions.values)
        elif locations := {name: location for result in results for name, location in result.locations.items()}:
            changes["locations"] = np.array([locations.get(name, name) for name in trace.solutions.values], object)
        if isinstance(problem, Landscape):  # a solution has one fitness, however the search computed it
            fitness = problem.evaluate(unpack_bits(solutions.values, problem.n_bits))
            visit_fitness = fitness[trace.node]
            changes |= {"fitness": fitness, "visit_fitness": None, "varied": None}
            changes |= {"exact": problem.exact, "precision": 0.0, "landscape": problem}
        # The visits count too, since a search may compute a fitness itself, as from a landscape's tables.
        evaluated = [(run, *entry) for run, result in enumerate(results) for entry in result.improvements]
        columns = np.array(evaluated).reshape(-1, 3).T
        run, evaluation, values = np.concatenate([columns, [trace.run, trace.evaluations, visit_fitness]], axis=1)
        improvements = find_improvements(run.astype(np.int64), evaluation.astype(np.int64), values, problem.minimize)
        labels = trace.by_run.labels if len(numbers) == self.run_count else pd.Index(numbers)
        by_run = trace.by_run._replace(labels=labels, evaluations_to_best=np.full(len(numbers), UNKNOWN))
        return replace(trace, by_run=by_run, improvements=improvements, **changes)
