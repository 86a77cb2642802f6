"""Block search: optimal mixing of one solution, with a tree learned from hill-climbed donors (thesis, Algorithm 4).

    donors = climb(random solution), `donors` times
    sets = the linkage tree of the donors
    for each run:
        current = climb(random solution)
        until `patience` consecutive passes have reached no new solution:
            for each set:
                candidate = current with the bits of a random donor in the set
                if candidate differs from current and is not worse:
                    current = candidate

The runs of a batch advance together, as the members of one population, so that they share the work for each set.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from lonlab._base.threads import map_in_threads, split_range
from lonlab._jit.compilation import inline_subroutine, kernel
from lonlab.errors import require_int
from lonlab.landscape.blackbox import Problem
from lonlab.search.base import CompiledSearch
from lonlab.search.kernels.climber import Climber, create_climber, initialize_climber, store_member
from lonlab.search.kernels.climbing import climb_best_improvement, climb_members
from lonlab.search.kernels.counters import (
    UNLIMITED,
    Limits,
    RunCounters,
    StopReason,
    create_counters,
    create_scratch_counters,
    end_path,
    get_stop_reason,
    is_solved,
    record_evaluation,
)
from lonlab.search.kernels.linkage_sets import LinkageSets
from lonlab.search.kernels.linkage_tree import create_sample, create_tree_learner, learn_tree_from_python
from lonlab.search.kernels.mixing import (
    Mixer,
    create_mixer,
    draw_donors,
    find_trials,
    mix_trials,
    move_trial,
    select_set,
)
from lonlab.search.kernels.objective import MIN_INT64, Objective, is_halted
from lonlab.search.kernels.population import Population, copy_member, create_population
from lonlab.search.kernels.random_streams import draw_population, draw_solution, seed_streams
from lonlab.search.kernels.records import create_record, create_records
from lonlab.search.kernels.visits import VisitBuffer, ensure_capacity, has_capacity, record_move
from lonlab.search.runtime.callbacks import open_objective
from lonlab.search.runtime.kernel_job import Batch, BatchFunction
from lonlab.search.runtime.merged_tables import get_merged_tables

_DONOR_SPAWN_KEY = 1


class _SharedSetup(NamedTuple):
    donors: Population
    sets: LinkageSets
    evaluations: int
    improvements: np.ndarray  # rows (0, evaluation, score), as if the donors had been climbed in order


@dataclass(frozen=True)
class BlockSearch(CompiledSearch):
    """Improve one hill-climbed solution set by set, along a linkage tree that is learned once for all runs.

    The donors' evaluations are divided evenly among the runs, and `shared_evaluations` is the part that is charged to
    the other runs. With `max_evaluations`, the donors may use half of the total budget, and fewer are created if
    that is not enough. Every run's improvements start with those among the donors, so a donor at the optimum makes
    every run a success. Donors are not visits, and do not trigger `stop_at_optimum`.

    Parameters
    ----------
    donors
        The number of hill-climbed solutions that the tree is learned from, and that bits are copied from.
    patience
        A run ends after this many consecutive passes over the sets that reach no new solution.
    max_passes
        A run ends after this many passes in any case.
    max_moves
        A run also ends with the pass in which it has made this many moves, since on a large plateau all are new.
    max_evaluations, stop_at_optimum, restart
        As for `Search`. A restart keeps the donors and the tree.

    Raises
    ------
    LonlabError
        If a setting is out of range. `run` raises it if the donors or the tree would need more than 4 GiB.

    References
    ----------
    van den Hoogen's thesis (2023), chapter 8, Algorithm 4.

    Examples
    --------
    >>> import lonlab
    >>> trace = lonlab.BlockSearch(donors=500).run(lonlab.generate("5_4_0", "deceptive-trap"), runs=10)
    >>> int(trace.runs.success.sum())
    10
    """

    donors: int = 5000
    patience: int = 300
    max_passes: int = 10_000
    max_moves: int = 5000

    name = "block-search"
    default_runs = 600
    _max_steps_name = "max_passes"
    _ranges_per_worker = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        require_int("donors", self.donors, 1, 2**31)
        require_int("patience", self.patience, 1)
        require_int("max_passes", self.max_passes, 0)
        require_int("max_moves", self.max_moves, 1)
        require_int("max_evaluations", self.max_evaluations or UNLIMITED, 2)

    def _prepare_runs(self, problem: Problem, runs: int, seed: int, workers: int) -> BatchFunction:
        """Climb the donors and learn the tree."""
        tables = get_merged_tables(problem)
        learner, donors = create_tree_learner(problem.n_bits), create_population(problem, self.donors, tables)
        streams = np.zeros(self.donors + 1, np.uint64)  # one for each donor, then one for the tree
        draw_population(seed_streams(seed, 1, _DONOR_SPAWN_KEY), 0, streams, donors.words, problem.n_bits)
        budget = int(self.max_evaluations) // 2 * runs if self.max_evaluations else UNLIMITED

        def climb_donors(members: range) -> tuple[int, int, np.ndarray]:
            counters, blocks = create_counters(1)[0], list[np.ndarray]()
            with open_objective(problem, blocks) as objective:
                climber = create_climber(objective := objective._replace(tables=tables))
                stop = climb_members(objective, donors, members.start, members.stop, streams, climber, counters, budget)
            return stop, int(counters.evaluations), np.concatenate(blocks)

        part_count = 1 if self.max_evaluations else min(workers, self.donors)
        parts = map_in_threads(climb_donors, split_range(int(self.donors), part_count), workers)
        donor_count, evaluations, best_score, improvements = parts[-1][0], 0, MIN_INT64, []
        for _, part_evaluations, rows in parts:
            improvements.append(rows[rows[:, 2] > best_score] + [0, evaluations, 0])
            evaluations, best_score = evaluations + part_evaluations, max(best_score, rows[-1, 2])
        learn_tree_from_python(learner, create_sample(donor_count, problem.n_bits), donors.words, streams[-1:])
        donors = donors._replace(scores=donors.scores[:donor_count])
        setup = _SharedSetup(donors, learner.sets, evaluations, np.concatenate(improvements))
        return partial(self._execute_batch, problem, runs, setup)

    def _execute_batch(
        self, problem: Problem, run_count: int, setup: _SharedSetup, batch: Batch, ranges: Iterator[range]
    ) -> None:
        for runs in ranges:
            _charge_setup(setup, run_count, batch, runs)
            self._execute_range(problem, setup, batch, runs)

    def _execute_range(self, problem: Problem, setup: _SharedSetup, batch: Batch, runs: range) -> None:
        objective, size = batch.objective._replace(tables=get_merged_tables(problem)), len(runs)
        population = create_population(problem, size, objective.tables)
        cursor = create_record(_Cursor, run_count=size, member=size - 1)
        paths = create_records(_PathState, size, run=np.array(runs), passes=-1)
        active = _ActiveRuns(population, paths, batch.streams[runs], batch.counters, create_scratch_counters(), cursor)
        climber, mixer = create_climber(objective), create_mixer(objective, population)
        limits, max_moves = self._get_limits(self.patience, self.max_passes), int(self.max_moves)
        while cursor.run_count and not objective.is_halted():
            batch.visits = ensure_capacity(batch.visits, size)
            _execute_runs(objective, active, batch.visits, climber, mixer, setup.donors, setup.sets, limits, max_moves)


def _charge_setup(setup: _SharedSetup, run_count: int, batch: Batch, runs: range) -> None:
    """Give each of `runs` its share of the donors' evaluations, and all of their improvements."""
    counters, donors = batch.counters[runs.start : runs.stop], setup.donors
    counters["evaluations"] = setup.evaluations // run_count + (counters["run"] < setup.evaluations % run_count)
    counters["shared_evaluations"] = setup.evaluations - counters["evaluations"]
    counters["unvisited_score"] = donors.scores.max()
    batch.unvisited_words[runs.start : runs.stop] = donors.words[:, donors.scores.argmax()]
    improvements = np.tile(setup.improvements, (len(counters), 1))
    improvements[:, 0] = counters["run"].repeat(len(setup.improvements))
    batch.improvements.append(improvements)


class _PathState:
    run: int
    passes: int  # -1 until the path has its first solution
    moves: int
    remaining_evaluations: int


class _Cursor:
    """The position at which `_execute_runs` resumes."""

    run_count: int  # the runs that have not ended
    member: int  # the next member to begin a pass, counting down; -1 while the sets are mixed
    set_index: int


class _ActiveRuns(NamedTuple):
    """One member for each run that has not ended. When a run ends, the last member replaces its member."""

    population: Population
    paths: np.ndarray  # by member, a `_PathState`
    streams: np.ndarray  # by member
    counters: np.ndarray  # by run
    scratch_counters: RunCounters
    cursor: _Cursor


@kernel
def _execute_runs(
    objective: Objective,
    active: _ActiveRuns,
    visits: VisitBuffer,
    climber: Climber,
    mixer: Mixer,
    donors: Population,
    sets: LinkageSets,
    limits: Limits,
    max_moves: int,
) -> None:
    """Make one pass after another, until all runs have ended or `visits` is full."""
    cursor = active.cursor
    while cursor.run_count and not is_halted(objective) and has_capacity(visits, cursor.run_count):
        if cursor.member >= 0:
            _begin_pass(objective, active, visits, climber, limits, max_moves)
        else:
            _mix_set(objective, active, visits, mixer, donors, sets, limits)


@inline_subroutine
def _begin_pass(
    objective: Objective, active: _ActiveRuns, visits: VisitBuffer, climber: Climber, limits: Limits, max_moves: int
) -> None:
    """Apply the stopping rules to member `cursor.member`. A new path first climbs from a random solution."""
    population, cursor, member = active.population, active.cursor, active.cursor.member
    path: _PathState = active.paths[member]
    counters: RunCounters = active.counters[path.run]
    if path.passes < 0:
        draw_solution(active.streams, member, climber.current.words, objective.n_bits)
        initialize_climber(objective, climber, counters)
        climb_best_improvement(objective, climber, counters, active.streams, member, limits.max_evaluations)
        store_member(objective, climber, population, member)
        record_move(visits, counters, climber.state.score, climber.state.evaluation, population.words[:, member])
        path.passes, path.moves, path.remaining_evaluations = 0, 0, limits.max_evaluations - counters.evaluations
    elif not is_solved(objective, counters, limits):
        counters.evaluations = limits.max_evaluations - path.remaining_evaluations
    if is_halted(objective):
        return
    reason = get_stop_reason(objective, counters, limits, path.passes, np.bool_(False))
    if reason == StopReason.RUNNING and path.moves >= max_moves:
        reason = StopReason.MAX_MOVES
    if reason == StopReason.RUNNING:
        path.passes += 1
        counters.steps += 1
        counters.idle_steps += 1
    elif end_path(counters, limits, reason):
        path.passes = -1
        return
    else:
        last = cursor.run_count = cursor.run_count - 1
        copy_member(population, member, population, last)
        active.paths[member], active.streams[member] = active.paths[last], active.streams[last]
    cursor.member -= 1


@inline_subroutine
def _mix_set(
    objective: Objective,
    active: _ActiveRuns,
    visits: VisitBuffer,
    mixer: Mixer,
    donors: Population,
    sets: LinkageSets,
    limits: Limits,
) -> None:
    """Mix set `cursor.set_index` for all active runs, and record the accepted moves."""
    population, cursor = active.population, active.cursor
    select_set(sets, cursor.set_index, mixer)
    draw_donors(cursor.run_count, len(donors.scores), active.streams, mixer)
    count = _charge_trials(active.paths, mixer, find_trials(population, cursor.run_count, donors, mixer))
    accepted_count = mix_trials(
        objective, population, donors, sets, cursor.set_index, mixer, count, np.bool_(False), active.scratch_counters
    )
    if is_halted(objective):
        return
    for member in mixer.trial_members[:accepted_count]:
        path: _PathState = active.paths[member]
        counters: RunCounters = active.counters[path.run]
        path.moves += 1
        counters.evaluations = limits.max_evaluations - path.remaining_evaluations
        record_evaluation(objective, counters, population.scores[member], counters.evaluations)
        record_move(visits, counters, population.scores[member], counters.evaluations, population.words[:, member])
        if is_solved(objective, counters, limits):
            path.remaining_evaluations = 0
    cursor.set_index += 1
    if cursor.set_index == len(sets.starts):
        cursor.member, cursor.set_index = cursor.run_count - 1, 0


@inline_subroutine
def _charge_trials(paths: np.ndarray, mixer: Mixer, count: int) -> int:
    """Charge each trial to its run's budget, remove the trials that exceed it, and return the number left."""
    sign_bits, kept_count = 0, np.uint64(0)
    for trial in range(count):
        path: _PathState = paths[mixer.trial_members[trial]]
        path.remaining_evaluations -= 1
        sign_bits |= path.remaining_evaluations
    if sign_bits >= 0:
        return count
    for trial in range(count):
        path = paths[mixer.trial_members[trial]]
        move_trial(mixer, trial, kept_count)
        kept_count += np.uint64(path.remaining_evaluations >= 0)
        path.remaining_evaluations = max(path.remaining_evaluations, 0)
    return np.int64(kept_count)  # type: ignore[return-value]
