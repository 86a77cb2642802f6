"""Iterated local search (thesis, Algorithm 2).

current = climb(random solution)
until `patience` consecutive perturbations have reached no new solution:
    candidate = climb(current with `flips` random bits flipped)
    if candidate differs from current and is not worse:
        current = candidate
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lonlab._jit.compilation import inline_subroutine, kernel, subroutine
from lonlab.errors import LonlabError, require_int
from lonlab.landscape.blackbox import Problem
from lonlab.search.base import CompiledSearch
from lonlab.search.kernels.climber import (
    Climber,
    create_climber,
    evaluate_current,
    flip_variable,
    has_moved,
    initialize_climber,
    prefetch_flips,
    restore_checkpoint,
    save_checkpoint,
)
from lonlab.search.kernels.climbing import climb_best_improvement
from lonlab.search.kernels.counters import Limits, RunCounters, StopReason, end_path, get_stop_reason
from lonlab.search.kernels.objective import Objective, is_better, is_halted
from lonlab.search.kernels.population import copy_array
from lonlab.search.kernels.random_streams import draw_integer, draw_item, draw_solution
from lonlab.search.kernels.records import create_record
from lonlab.search.kernels.visits import VisitBuffer, ensure_capacity, has_capacity, record_move
from lonlab.search.runtime.kernel_job import Batch, BatchFunction


@dataclass(frozen=True)
class ILS(CompiledSearch):
    """Iterated local search: flip some bits, climb, and accept the new local optimum if it is at least as good.

    Parameters
    ----------
    flips
        The number of distinct bits that a perturbation flips.
    patience
        A run ends after this many consecutive perturbations that reach no new solution.
    max_perturbations
        A run ends after this many perturbations in any case.
    max_evaluations, stop_at_optimum, restart
        As for `Search`. As in the thesis, ILS stops at the optimum by default.

    Raises
    ------
    LonlabError
        If a setting is out of range. `run` raises it if `flips` exceeds the problem's `n_bits`.

    References
    ----------
    van den Hoogen's thesis (2023), chapter 4, Algorithms 1 and 2.

    Examples
    --------
    >>> import lonlab
    >>> trace = lonlab.ILS(flips=3).run(lonlab.generate("3_4_1"), runs=5)
    >>> trace.runs.stop_reason.unique().tolist()
    ['optimum']
    """

    flips: int = 5
    patience: int = 100
    max_perturbations: int = 100_000
    stop_at_optimum: bool = field(default=True, kw_only=True)

    name = "ils"
    default_runs = 1000
    _max_steps_name = "max_perturbations"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_int("flips", self.flips, 1)
        require_int("patience", self.patience, 1)
        require_int("max_perturbations", self.max_perturbations, 0)

    def validate_problem(self, problem: Problem) -> None:
        super().validate_problem(problem)
        if self.flips > problem.n_bits:
            raise LonlabError(f"flips must be at most the problem's n_bits={problem.n_bits}, not {self.flips}")

    def _prepare_runs(self, problem: Problem, runs: int, seed: int, workers: int) -> BatchFunction:
        return self._execute_batch

    def _execute_batch(self, batch: Batch, ranges: Iterator[range]) -> None:
        objective, limits = batch.objective, self._get_limits(self.patience, self.max_perturbations)
        cursor, climber = create_record(_Cursor), create_climber(objective)
        order, next_flips = np.empty(objective.n_bits, np.int64), np.empty(self.flips, np.uint64)
        perturbation = _Perturbation(np.zeros(2, np.uint64), order, next_flips)
        arrays = batch.counters, batch.streams, batch.unvisited_words
        for runs in ranges:
            cursor.run, cursor.stop_run = runs.start, runs.stop
            while cursor.run < runs.stop and not objective.is_halted():
                batch.visits = ensure_capacity(batch.visits, 1)
                _execute_runs(objective, *arrays, batch.visits, cursor, climber, perturbation, limits)


class _Cursor:
    """The position in a range of runs at which `_execute_runs` resumes."""

    run: int
    stop_run: int  # the end of the range
    previous_steps: int  # the steps of the run's earlier paths
    is_new_path: bool


class _Perturbation(NamedTuple):
    streams: np.ndarray  # the run's random stream, and a copy that predicts the next flips
    order: np.ndarray  # a permutation of the variables
    next_flips: np.ndarray  # its length is the setting `flips`


@kernel
def _execute_runs(
    objective: Objective,
    all_counters: np.ndarray,
    seeds: np.ndarray,
    unvisited_words: np.ndarray,
    visits: VisitBuffer,
    cursor: _Cursor,
    climber: Climber,
    perturbation: _Perturbation,
    limits: Limits,
) -> None:
    """Record one move after another, until all runs have ended or `visits` is full."""
    while cursor.run < cursor.stop_run and has_capacity(visits, np.int64(1)):
        counters: RunCounters = all_counters[cursor.run]
        if counters.evaluations == 0:
            perturbation.streams[0], cursor.previous_steps, cursor.is_new_path = seeds[cursor.run], 0, True
            for variable in range(objective.n_bits):
                perturbation.order[variable] = variable
        is_accepted, is_complete = _find_move(
            objective, counters, cursor, climber, perturbation, limits, unvisited_words[cursor.run]
        )
        if is_halted(objective):
            return
        if is_accepted:
            record_move(visits, counters, climber.state.score, climber.state.evaluation, climber.current.words)
        reason = get_stop_reason(objective, counters, limits, counters.steps - cursor.previous_steps, not is_complete)
        cursor.is_new_path = False
        if reason != StopReason.RUNNING:
            cursor.is_new_path, cursor.previous_steps = end_path(counters, limits, reason), counters.steps
            cursor.run += not cursor.is_new_path


@subroutine
def _find_move(
    objective: Objective,
    counters: RunCounters,
    cursor: _Cursor,
    climber: Climber,
    perturbation: _Perturbation,
    limits: Limits,
    unvisited_words: np.ndarray,
) -> tuple[bool, bool]:
    """Perturb and climb until a candidate is accepted or the path ends. A new path accepts its first local optimum.

    Return whether a candidate was accepted, and whether the last climb was completed within the budget.
    """
    state, streams, current_score = climber.state, perturbation.streams, climber.state.score
    is_new_path, previous_steps = cursor.is_new_path, cursor.previous_steps
    while True:
        if is_new_path:
            draw_solution(streams, np.int64(0), climber.current.words, objective.n_bits)
            initialize_climber(objective, climber, counters)
        else:
            counters.steps += 1
            _perturb_solution(objective, climber, perturbation)
            evaluate_current(objective, climber, counters)
        is_complete = climb_best_improvement(objective, climber, counters, streams, np.int64(0), limits.max_evaluations)
        counters.idle_steps += 1
        # An incomplete climb is accepted only if its result is the path's best solution.
        is_improved = is_better(objective, state.score, current_score)
        is_acceptable = not is_better(objective, current_score, state.score) if is_complete else is_improved
        if is_new_path or (is_acceptable and has_moved(climber)):
            save_checkpoint(climber)
            return True, is_complete
        if objective.function and is_improved and state.score > counters.unvisited_score:
            counters.unvisited_score = state.score  # noise gave the current solution a better value
            copy_array(unvisited_words, climber.current.words)
        restore_checkpoint(objective, climber, current_score)
        path_steps = counters.steps - previous_steps
        if get_stop_reason(objective, counters, limits, path_steps, not is_complete) != StopReason.RUNNING:
            return False, is_complete


@inline_subroutine
def _perturb_solution(objective: Objective, climber: Climber, perturbation: _Perturbation) -> None:
    """Flip distinct random variables. For a long solution, also prefetch the flips of the next perturbation."""
    streams, order, next_flips = perturbation
    for index in range(len(next_flips)):
        flip_variable(objective, climber, draw_item(streams, np.int64(0), order, index))
    if climber.improving is not None:  # the prediction is right unless the climb draws a number to break a tie
        streams[1] = streams[0]
        for index in range(len(next_flips)):
            next_flips[index] = order[index + draw_integer(streams, np.int64(1), len(order) - index)]
        prefetch_flips(objective, climber, next_flips)
