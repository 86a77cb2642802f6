"""The parameter-less population pyramid (Goldman and Punch, 2014), with the defaults of its authors' code.

repeat:
    solution = climb_first_improvement(random solution)
    add solution to level 0, unless the pyramid contains it
    for each level, from the bottom:
        for each set of the level's linkage tree, smallest first:
            copy the set from a random member of the level that differs on it, unless that is worse
        if the solution has improved:
            add it to the next level, unless the pyramid contains it
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from lonlab._jit.compilation import allocating_kernel, inline_subroutine, subroutine
from lonlab.landscape.blackbox import Problem
from lonlab.search.base import BUDGET_METADATA, CompiledSearch
from lonlab.search.kernels.climber import (
    Climber,
    create_climber,
    evaluate_current,
    flip_masked,
    initialize_climber,
    toggle_bit,
)
from lonlab.search.kernels.climbing import climb_first_improvement
from lonlab.search.kernels.counters import Limits, RunCounters, StopReason, get_stop_reason, is_solved
from lonlab.search.kernels.grouped_tree import learn_grouped_tree
from lonlab.search.kernels.linkage_tree import (
    MAX_NORMALISED_SIMILARITY,
    TreeLearner,
    argsort_descending,
    create_tree_learner,
)
from lonlab.search.kernels.objective import MIN_INT64, Objective, is_better, is_halted
from lonlab.search.kernels.population import copy_array
from lonlab.search.kernels.random_streams import draw_item, draw_solution, draw_word, hash_word
from lonlab.search.kernels.visits import (
    NOT_VISITED,
    VisitBuffer,
    create_visit_buffer,
    ensure_capacity,
    has_capacity,
    record_move,
    record_visit,
)
from lonlab.search.runtime.kernel_job import Batch, BatchFunction

_SIMILARITY_TOLERANCE = 1e-9


@dataclass(frozen=True)
class P3(CompiledSearch):
    """Climb from a random solution, mix it with each level of a pyramid of populations, and repeat.

    A solution is added to level 0, and to the level above each level that improves it. Every level has its own
    linkage tree. The visits are the solutions that are at least as good as the run's best so far, after the climb or
    after a level. `steps` counts the random starts.

    Parameters
    ----------
    max_evaluations, stop_at_optimum
        As for `Search`. P3 never stops by itself, so both are set by default, and `restart` has no effect.

    Raises
    ------
    LonlabError
        From `run`, if there is neither a budget nor a known optimum to stop at.

    References
    ----------
    Goldman and Punch, "Parameter-less population pyramid", GECCO 2014; their code is brianwgoldman/FastEfficientP3.

    Examples
    --------
    >>> import lonlab
    >>> lonlab.P3().run(lonlab.generate("10_5_0", "deceptive-trap"), runs=3).runs.stop_reason.tolist()
    ['optimum', 'optimum', 'optimum']
    """

    max_evaluations: int | None = field(default=1_000_000, kw_only=True, metadata=BUDGET_METADATA)
    stop_at_optimum: bool = field(default=True, kw_only=True)

    name = "p3"

    def validate_problem(self, problem: Problem) -> None:
        super().validate_problem(problem)
        self._require_termination(problem, "P3")

    def _prepare_runs(self, problem: Problem, runs: int, seed: int, workers: int) -> BatchFunction:
        return self._execute_batch

    def _execute_batch(self, batch: Batch, ranges: Iterator[range]) -> None:
        objective, limits = batch.objective, self._get_limits()
        climber, learner = create_climber(objective), create_tree_learner(objective.n_bits)
        for run in chain.from_iterable(ranges):
            # The stream is copied, because other threads write to the same cache line of `batch.streams`.
            counters, stream = batch.counters[run], batch.streams[run : run + 1].copy()
            batch.visits = _execute_run(objective, counters, stream, batch.visits, climber, learner, limits)


@allocating_kernel
def _execute_run(
    objective: Objective,
    counters: RunCounters,
    stream: np.ndarray,
    visits: VisitBuffer,
    climber: Climber,
    learner: TreeLearner,
    limits: Limits,
) -> VisitBuffer:
    """Execute one run, and return `visits` or its larger copy."""
    solution, state, zero, one = climber.current.words, climber.state, np.int64(0), np.int64(1)
    flips, empty = np.zeros(len(solution), np.uint64), np.zeros((0, len(solution)), np.uint64)
    levels, sets = [empty], [empty]  # by level, a row per member and a row with the mask of each linkage set
    learned_sizes = [zero]  # a level's sets are learned when they are needed and out of date
    pyramid = create_visit_buffer(len(solution), np.int64(64))  # used as the set of all members of the pyramid
    best_score, recorded_evaluation, level, score = MIN_INT64, 0, 0, 0
    while True:
        # Produce a candidate for `level`: by climbing, or by mixing with the level below.
        if level == 0:
            draw_solution(stream, zero, solution, objective.n_bits)
            initialize_climber(objective, climber, counters)
            climb_first_improvement(objective, climber, counters, stream, zero, limits.max_evaluations)
            counters.steps += 1
        else:
            below, donors = level - 1, levels[level - 1]
            if learned_sizes[below] != len(donors):
                sets[below] = _learn_sets(learner, donors, stream, objective.stop_flag)
                learned_sizes[below] = np.int64(len(donors))
            _mix_level(objective, climber, donors, np.arange(len(donors)), sets[below], flips, stream, counters, limits)
        if is_halted(objective):
            return visits
        is_improved, score = level == 0 or is_better(objective, state.score, score), state.score

        if state.evaluation != recorded_evaluation and not is_better(objective, best_score, score):
            if not has_capacity(visits, one):  # this test avoids the reference counting of the call
                visits = ensure_capacity(visits, one)
            record_move(visits, counters, score, state.evaluation, solution)
            best_score, recorded_evaluation = max(best_score, score), state.evaluation
        reason = get_stop_reason(objective, counters, limits, counters.steps, np.bool_(False))
        if reason != StopReason.RUNNING:
            counters.stop_reason = reason
            return visits

        if not has_capacity(pyramid, one):
            pyramid = ensure_capacity(pyramid, one)
        if is_improved and record_visit(pyramid, counters, score, zero, solution) == NOT_VISITED:
            if level == len(levels):
                levels.append(empty)
                sets.append(empty)
                learned_sizes.append(zero)
            levels[level] = _append_row(levels[level], solution)
        level = (level + 1) % (len(levels) + 1)


@allocating_kernel
def _append_row(rows: np.ndarray, row: np.ndarray) -> np.ndarray:
    extended = np.zeros((len(rows) + 1, len(row)), np.uint64)
    for index in range(len(extended)):
        copy_array(extended[index], rows[index] if index < len(rows) else row)
    return extended


@subroutine
def _mix_level(
    objective: Objective,
    climber: Climber,
    donors: np.ndarray,
    donor_order: np.ndarray,
    sets: np.ndarray,
    flips: np.ndarray,
    stream: np.ndarray,
    counters: RunCounters,
    limits: Limits,
) -> None:
    """For each set, draw donors without replacement until one differs from the solution, and mix with that one."""
    for mask in sets:
        is_exhausted = counters.evaluations == limits.max_evaluations
        if is_exhausted or is_solved(objective, counters, limits) or is_halted(objective):
            return
        for index in range(len(donors)):
            donor, any_flips = donors[np.uint64(draw_item(stream, np.int64(0), donor_order, index))], np.uint64(0)
            for word in range(len(flips)):
                flips[word] = (climber.current.words[word] ^ donor[word]) & mask[word]
                any_flips |= flips[word]
            if any_flips:
                _try_flips(objective, climber, counters, flips)
                break


@inline_subroutine
def _try_flips(objective: Objective, climber: Climber, counters: RunCounters, flips: np.ndarray) -> None:
    """Evaluate the solution with the variables in the mask `flips` flipped, and keep that unless it is worse."""
    state = climber.state
    score, evaluation = state.score, state.evaluation
    state.score += flip_masked(objective, climber, flips)
    evaluate_current(objective, climber, counters)
    if is_better(objective, score, state.score):
        flip_masked(objective, climber, flips)
        state.score, state.evaluation = score, evaluation


@allocating_kernel
def _learn_sets(learner: TreeLearner, members: np.ndarray, stream: np.ndarray, stop_flag: np.ndarray) -> np.ndarray:
    """Return the masks of a level's sets: the two sides of each merge at a distance above 0, smallest first."""
    leaves, lefts, rights, heights = learn_grouped_tree(learner, members.T, stream, stop_flag)
    random_key, leaf_count, word_count = draw_word(stream, np.int64(0)), len(heights) + 1, members.shape[1]
    masks, sides = np.zeros((leaf_count, word_count), np.uint64), np.zeros((2 * leaf_count, word_count), np.uint64)
    sizes, min_variables = np.zeros(leaf_count, np.int64), np.zeros(leaf_count, np.int64)
    for variable in range(len(leaves) - 1, -1, -1):
        leaf = leaves[variable]
        toggle_bit(masks[leaf], variable)
        sizes[leaf], min_variables[leaf] = sizes[leaf] + 1, variable
    keys, order, set_count = np.zeros(len(sides), np.int64), np.zeros(len(sides), np.int64), 0
    for merge in range(len(heights)):
        left, right = lefts[merge], rights[merge]
        if heights[merge] <= MAX_NORMALISED_SIMILARITY - _SIMILARITY_TOLERANCE:
            for side in (left, right):
                tiebreak = np.int64(hash_word(random_key + np.uint64(min_variables[side])) >> np.uint64(24))
                keys[set_count] = -(sizes[side] << 40) - tiebreak
                copy_array(sides[set_count], masks[side])
                set_count += 1
        sizes[left], min_variables[left] = sizes[left] + sizes[right], min(min_variables[left], min_variables[right])
        for word in range(word_count):
            masks[left, word] |= masks[right, word]
    argsort_descending(keys[:set_count], order)
    sets = np.zeros((set_count, word_count), np.uint64)
    for index in range(set_count):
        copy_array(sets[index], sides[order[index]])
    return sets
