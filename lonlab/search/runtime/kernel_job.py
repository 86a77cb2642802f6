"""Execute a compiled search in batches of runs, and convert the kernels' buffers to a trace."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from threading import Lock

import numpy as np
import pandas as pd

from lonlab._values.bits import count_words
from lonlab.errors import LonlabError
from lonlab.landscape.blackbox import Problem, get_tolerance, locate_packed_solutions
from lonlab.landscape.mk_landscape import Landscape
from lonlab.search.kernels.counters import StopReason, create_counters
from lonlab.search.kernels.objective import Objective
from lonlab.search.kernels.random_streams import seed_streams
from lonlab.search.kernels.visits import (
    EVALUATION,
    LAYER,
    MAX_VISIT_BYTES,
    PATH,
    RUN,
    SCORE,
    WORDS,
    VisitBuffer,
    VisitLimitError,
    create_visit_buffer,
    factorize_solutions,
    get_initial_capacity,
)
from lonlab.search.runtime.callbacks import open_objective
from lonlab.search.runtime.jobs import Job
from lonlab.trace.history import Generation
from lonlab.trace.improvements import Improvements
from lonlab.trace.run_records import UNKNOWN, RunRecords
from lonlab.trace.solutions import Solutions, find_first_occurrences
from lonlab.trace.trace import Trace


@dataclass
class Batch:
    """The input and output of the runs that one thread executes, with one set of buffers."""

    objective: Objective
    visits: VisitBuffer = field(init=False)  # replaced for each range of runs, and when it grows
    # The remaining fields are shared by all batches.
    counters: np.ndarray  # by run
    streams: np.ndarray  # by run
    unvisited_words: np.ndarray  # by run, the solution that has its `RunCounters.unvisited_score`
    improvements: list[np.ndarray]  # blocks of rows (run, evaluation, score)
    history: dict[int, list[Generation]]  # by run, the recorded generations


BatchFunction = Callable[[Batch, Iterator[range]], None]


class KernelJob(Job):
    """The runs of a compiled search. `prepare` does the work that all runs share, and returns a batch's function."""

    def __init__(
        self,
        name: str,
        max_steps_name: str,
        prepare: Callable[[], BatchFunction],
        problem: Problem,
        run_count: int,
        seed: int,
        workers: int,
        batches: list[Iterator[range]],
    ) -> None:
        super().__init__(name, run_count, workers, batches)
        self._problem, self._seed, self._max_steps_name = problem, seed, max_steps_name
        # The first batch calls `prepare`, so that its time is covered by the progress bar.
        self._prepare, self._prepare_lock = cache(prepare), Lock()
        self._counters, self._streams = create_counters(run_count), seed_streams(seed, run_count)
        self._unvisited_words = np.zeros((run_count, count_words(problem.n_bits)), np.uint64)
        self._visit_blocks: list[np.ndarray] = []
        self._improvement_blocks: list[np.ndarray] = []
        self._history: dict[int, list[Generation]] = {}
        self._visit_bytes, self._precision = 0, problem.precision

    def execute_runs(self, ranges: Iterator[range]) -> None:
        with self._prepare_lock:
            execute_batch, _ = self._prepare(), self._problem.optimum  # or each worker would compute the optimum
        by_run = self._counters, self._streams, self._unvisited_words
        try:
            with open_objective(self._problem, self._improvement_blocks) as objective:
                batch = Batch(objective, *by_run, self._improvement_blocks, self._history)
                with closing(self._collect_visits(batch, ranges)) as collected_ranges:
                    execute_batch(batch, collected_ranges)
        except VisitLimitError:
            raise LonlabError(
                f"the trace exceeds {MAX_VISIT_BYTES >> 30} GiB, which can happen on a large plateau; "
                f"reduce {self._max_steps_name} or runs"
            ) from None
        finally:
            self._problem.end_run()

    def _collect_visits(self, batch: Batch, ranges: Iterator[range]) -> Generator[range, None, None]:
        """Yield each of `ranges` with an empty `batch.visits`, and keep those visits even if a run fails."""
        n_bits = self._problem.n_bits
        for runs in ranges:
            batch.visits = create_visit_buffer(count_words(n_bits), get_initial_capacity(n_bits))
            try:
                yield runs
            finally:
                rows = batch.visits.rows[: batch.visits.length[0]]
                self._visit_blocks.append(rows if 2 * len(rows) > len(batch.visits.rows) else rows.copy())
                self._visit_bytes += rows.nbytes
                self._precision = max(self._precision, batch.objective.state.precision)
            if self._visit_bytes > MAX_VISIT_BYTES:
                raise VisitLimitError

    def get_progress(self) -> tuple[int, int]:
        return int(np.count_nonzero(self._counters["stop_reason"])), int(self._counters["evaluations"].sum())

    def build_trace(self) -> Trace | None:
        if not (blocks := self._visit_blocks):
            return None
        problem, rows = self._problem, blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
        signed_rows = rows.view(np.int64)
        order = np.argsort(run_numbers := signed_rows[:, RUN], kind="stable")
        order = order[(self._counters["stop_reason"] != StopReason.RUNNING.value)[run_numbers[order]]]
        if not len(order):
            return None
        finished_runs = np.flatnonzero(np.bincount(run_numbers[order]))
        run = finished_runs.searchsorted(run_numbers[order])
        node, path, scores = factorize_solutions(rows, order), signed_rows[order, PATH], signed_rows[order, SCORE]
        words = rows[order[find_first_occurrences(node)], WORDS:]
        best_words = self._find_best_words(finished_runs, run, scores, words, node)
        return Trace.from_visits(
            Solutions(words, problem.n_bits, problem.alleles),
            node,
            problem.decode_scores(scores),
            run,
            signed_rows[order, LAYER],
            self._build_run_records(finished_runs),
            minimize=problem.minimize,
            precision=float(self._precision),
            optimum=problem.optimum.fitness if problem.optimum else None,
            rounded_optimum=problem.rounded_optimum,
            tolerance=get_tolerance(problem),
            locations=locate_packed_solutions(problem, words),
            exact=problem.exact,
            history=[self._history[number] for number in finished_runs.tolist()] if self._history else [],
            evaluations=signed_rows[order, EVALUATION],
            improvements=self._build_improvements(finished_runs, best_words),
            path=path if path.any() else None,
            landscape=problem if isinstance(problem, Landscape) else None,
            seed=self._seed,
        )

    def _find_best_words(
        self, finished_runs: np.ndarray, run: np.ndarray, scores: np.ndarray, words: np.ndarray, node: np.ndarray
    ) -> np.ndarray:
        """Return each run's best solution. `run`, `scores` and `node` are by visit, and `words` is by node."""
        first_visits = run.searchsorted(np.arange(len(finished_runs)))
        best_scores = np.maximum.reduceat(scores, first_visits)
        best_visits = np.flatnonzero(scores == best_scores[run])
        visited_words = words[node[best_visits[best_visits.searchsorted(first_visits)]]]
        is_unvisited = self._counters["unvisited_score"][finished_runs] > best_scores
        return np.where(is_unvisited[:, None], self._unvisited_words[finished_runs], visited_words)

    def _build_improvements(self, finished_runs: np.ndarray, best_words: np.ndarray) -> Improvements:
        problem, index_by_number = self._problem, np.full(self.run_count, -1)
        index_by_number[finished_runs] = np.arange(len(finished_runs))
        numbers, evaluations, scores = np.concatenate(self._improvement_blocks).T
        run = index_by_number[numbers]
        order = np.argsort(run, kind="stable")[np.count_nonzero(run < 0) :]
        run, fitness = run[order], problem.decode_scores(scores[order])
        is_strict = np.ones(len(run), bool)  # different forbidden scores have the same fitness
        is_strict[1:] = (run[1:] != run[:-1]) | (fitness[1:] != fitness[:-1])
        best_solutions = Solutions(best_words, problem.n_bits, problem.alleles)
        return Improvements(run[is_strict], evaluations[order[is_strict]], fitness[is_strict], best_solutions)

    def _build_run_records(self, finished_runs: np.ndarray) -> RunRecords:
        counters = self._counters[finished_runs]
        reason_names = np.array([reason.name.lower() for reason in StopReason], object)
        reason_names[StopReason.MAX_STEPS] = self._max_steps_name
        return RunRecords(
            labels=pd.RangeIndex(self.run_count) if len(counters) == self.run_count else pd.Index(finished_runs),
            steps=counters["steps"],
            evaluations=counters["evaluations"],
            stop_reason=reason_names[counters["stop_reason"]],
            evaluations_to_best=np.full(len(counters), UNKNOWN),  # the trace derives it from the improvements
            shared_evaluations=counters["shared_evaluations"],
        )
